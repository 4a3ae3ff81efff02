# An agent for Heddle. Only "model" is required, and paths are relative to this file.
# "heddle check" validates it. Lines that are commented out show defaults or examples.

name: assistant

# provider/name. A key, such as OPENAI_API_KEY, comes from .env or the environment.
# Others: anthropic, gemini, azure, bedrock, vertex, deepseek, groq, llamacpp, mistral,
# ollama, openrouter, qwen, vllm, xai.
model: openai/gpt-6.2-sol
# For any compatible server, use this form instead. It needs no key.
# model:
#   name: my-model
#   base_url: http://127.0.0.1:8080/v1

system: |
  You are a helpful assistant. Read the files in the workspace when a question calls for them.

tools:
  # Also: file.write, file.edit, exec.command, human.ask
  builtin: [file.read, file.list, file.grep]
  # Your own program, in any language. It gets the call as JSON on stdin and prints the result.
  # command:
  #   - name: get_weather
  #     description: Report the weather in a city.
  #     parameters: {type: object, properties: {city: {type: string}}, required: [city]}
  #     run: [python3, weather.py]

# Each permission is allow, confirm or deny.
# permissions:
#   workspace: .
#   writes: confirm
#   execute: confirm
#   rules:
#     commands: {git status: allow, git push: deny}

# Keep this below the model's context window, less the room for its reply.
# compaction:
#   input_budget_tokens: 96000

limits:
  # While the provider is down or limits the rate, a run waits for up to this long before it fails.
  outage_wait_seconds: 600
  # max_steps: 100

# More that the agent can have:
# memory: {enabled: true}
# todo: {enabled: true}
# goal: {enabled: true}
# skills: {enabled: true, paths: [skills]}
# mcp: {path: mcp.json}
# subagents: [reviewer.yaml]

# Sessions go to a SQLite file under HEDDLE_HOME. The other backends are none and postgres.
# session:
#   backend: sqlite
