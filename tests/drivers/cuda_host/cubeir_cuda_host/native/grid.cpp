// Runs a grid on one thread. Units are fibers, which take turns at barriers and plane operations.
#include "grid.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <vector>

uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace stand_in {
namespace {

constexpr size_t stack_bytes = 2 << 20, guard_bytes = 64 << 10;

// swapcontext makes a system call, so it only starts a fiber; switches go through _longjmp.
struct Fiber {
    jmp_buf paused_at, start;
};

struct Unit {
    uint3 position;
    Fiber* fiber;
    unsigned mask, source_lane;  // of the plane operation that it waits in; the mask is 0 if none
    Word offered;
    Exchange received;
};

const Kernel* kernel;
const char* arguments;
std::string fault;

jmp_buf scheduler;
std::vector<Fiber*> fibers, idle;
Fiber* running;

std::vector<Unit> units;
std::deque<unsigned> ready;
std::vector<unsigned> at_barrier;
unsigned current, started, finished;
int barrier_line;

[[gnu::noinline]] void jump(jmp_buf from, jmp_buf to) {
    if (!_setjmp(from)) _longjmp(to, 1);
}

void pause() { jump(running->paused_at, scheduler); }

void enter(unsigned number) {
    current = number;
    threadIdx = units[number].position;
}

// A fiber runs one unit after another for as long as none has to wait, so a kernel without barriers needs only one.
void work() {
    if (!_setjmp(running->start)) _longjmp(scheduler, 1);  // Not through jump, whose frame would not last.
    while (started < units.size()) {
        enter(started++);
        units[current].fiber = running;
        kernel->run_unit(arguments);
        finished++;
    }
    idle.push_back(running);
    _longjmp(scheduler, 1);
}

void add_fiber() {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    void* stack = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (stack == MAP_FAILED) abort();
    mprotect(stack, guard_bytes, PROT_NONE);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = stack_bytes - fibers.size() % 256 * 320;  // Staggered, to spread over the CPU's cache.
    makecontext(&context, work, 0);
    running = new Fiber;
    fibers.push_back(running);
    idle.push_back(running);
    if (!_setjmp(scheduler)) setcontext(&context);
}

void run_cube() {
    started = finished = 0;
    while (fault.empty() && finished < units.size()) {
        if (!ready.empty()) {
            enter(ready.front());
            ready.pop_front();
            running = units[current].fiber;
            jump(scheduler, running->paused_at);
        } else if (started < units.size()) {
            if (idle.empty()) add_fiber();
            running = idle.back();
            idle.pop_back();
            jump(scheduler, running->start);
        } else {
            fault = "a deadlock: some units wait at a barrier or plane operation that others never reach";
        }
    }
}

}  // namespace

void report(const char* text) {
    if (fault.empty()) fault = text;
    if (running) pause();  // It is never resumed.
}

void sync_cube(int line) {
    if (!at_barrier.empty() && line != barrier_line) report("a divergent barrier: units wait at different ones");
    barrier_line = line;
    at_barrier.push_back(current);
    if (at_barrier.size() == units.size()) {
        ready.assign(at_barrier.begin(), at_barrier.end());
        at_barrier.clear();
    }
    pause();
}

Exchange exchange(unsigned mask, Word value, unsigned source_lane) {
    const unsigned first = current / 32 * 32, lanes = std::min<size_t>(32, units.size() - first);
    Unit &self = units[current], *plane = &units[first];
    mask &= ~0u >> (32 - lanes);
    if (!(mask >> current % 32 & 1)) report("a plane operation whose mask leaves out its own unit");
    self.mask = mask, self.offered = value, self.source_lane = source_lane;

    unsigned arrived = 0, ballot = 0;
    for (unsigned lane = lanes; lane-- && (plane[lane].mask == mask || !(mask >> lane & 1));) {
        arrived |= mask & 1u << lane;
        ballot |= mask & unsigned(plane[lane].offered != 0) << lane;
    }
    for (unsigned lane = 0; arrived == mask && lane < lanes; lane++) {
        if (!(mask >> lane & 1)) continue;
        const unsigned source = plane[lane].source_lane;
        plane[lane].received = {mask >> source & 1 ? plane[source].offered : ~Word(0) / 255 * garbage, ballot};
        plane[lane].mask = 0;
        ready.push_back(first + lane);
    }
    pause();
    return self.received;
}

std::string run_grid(const Kernel& launched, const char* packed, uint3 grid, uint3 block, unsigned dynamic_bytes) {
    kernel = &launched, arguments = packed, gridDim = grid, blockDim = block;
    fault.clear(), ready.clear(), at_barrier.clear(), units.clear();
    idle = fibers, running = nullptr;
    for (unsigned z = 0; z < block.z; z++)
        for (unsigned y = 0; y < block.y; y++)
            for (unsigned x = 0; x < block.x; x++) units.push_back({{x, y, z}});
    kernel->check_pointers(arguments);

    unsigned char* dynamic = kernel->dynamic_shared;
    if (dynamic) memset(dynamic, garbage, shared_limit);
    for (Word cube = 0; fault.empty() && cube / grid.x / grid.y < grid.z; cube++) {
        blockIdx = {unsigned(cube % grid.x), unsigned(cube / grid.x % grid.y), unsigned(cube / grid.x / grid.y)};
        std::fill(kernel->shared_start, kernel->shared_end, garbage);
        if (dynamic) memset(dynamic, garbage, dynamic_bytes);
        run_cube();
    }
    if (dynamic && std::count(dynamic + dynamic_bytes, dynamic + shared_limit, garbage) != shared_limit - dynamic_bytes)
        return "a write past the dynamic shared memory that the launch asked for";
    return fault;
}

}  // namespace stand_in

// UBSan calls this with each finding, which it also prints. It holds a lock, so the unit has to run on.
extern "C" void __ubsan_on_report() {
    if (stand_in::fault.empty()) stand_in::fault = "undefined behaviour, which UBSan describes on standard error";
}
