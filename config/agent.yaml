model: {name: test, base_url: 'http://127.0.0.1:1'}
models: {quick: {name: small, base_url: 'http://127.0.0.1:1'}}
schedule: [{id: j, session: s, input: go, cron: '0 0 29 2 *', session_model: quick}]
