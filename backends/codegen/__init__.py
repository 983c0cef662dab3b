"""What text generators share: the pipeline, naming, expression inlining, the Jinja environment and base templates."""
