"""A whole run: input checks, the plan and its workers."""
