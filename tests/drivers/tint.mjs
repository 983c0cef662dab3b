// Reads one JSON string of WGSL a line, and answers each with a JSON list of the errors that Tint finds in it.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

// Unlike import, require.resolve looks in NODE_PATH.
const { create } = await import(pathToFileURL(createRequire(import.meta.url).resolve("webgpu")));
const gpu = create(["backend=null"]);
const adapter = await gpu.requestAdapter();
const device = await adapter.requestDevice({ requiredFeatures: ["shader-f16", "subgroups"] });
console.log("[]");

for await (const line of createInterface({ input: process.stdin })) {
  device.pushErrorScope("validation");
  device.createShaderModule({ code: JSON.parse(line) });
  const error = await device.popErrorScope();
  console.log(JSON.stringify(error ? [error.message] : []));
}
device.destroy();
globalThis.keepAlive = gpu; // Dawn crashes if this is collected while its device lives.
process.exit(0);
