# An assistant for a Git repository. From the repository's root:
#
#   heddle chat -c path/to/repo-assistant/agent.yaml --workspace .
#
# Try "Where is the retry logic?", or "/goal Fix every typo in docs/".
name: repo-assistant
model: openai/gpt-6.2-sol
context: {path: context.yaml}

tools:
  builtin: [file.read, file.list, file.grep, file.write, file.edit, exec.command, human.ask]

# It reads freely, and asks before it changes or runs anything but these.
permissions:
  writes: confirm
  execute: confirm
  rules:
    commands:
      git status: allow
      git push: deny

# Commands run in a sandbox, with no network. Open it to your toolchain with
# read_paths, write_paths and pass_env.
command:
  timeout_seconds: 600

todo: {enabled: true}
goal: {enabled: true, max_rounds: 10}

subagents:
  - path: explorer.yaml
    description: Searches the repository and reports what it finds. Use it for questions that take many files to answer.
