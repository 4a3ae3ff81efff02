# The assistant's sub-agent. It works in the same repository, and only its answer
# enters the assistant's context.
name: explore
model: openai/gpt-6-luna
system: |
  You answer one question about a repository. Search before you read. Answer in a
  few lines, and give a path and line for each claim.
tools:
  builtin: [file.read, file.list, file.grep]
limits:
  max_steps: 30
