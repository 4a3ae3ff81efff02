model: ollama/m
auth: {keys: [{name: a, role: reader, token_env: A}, {name: a, role: worker, token_env: B}]}