module github.com/heddle/heddle/bench

go 1.26.0

require (
	github.com/heddle/heddle v0.0.0
	github.com/tiktoken-go/tokenizer v0.10.0
)

require (
	github.com/dlclark/regexp2/v2 v2.5.1 // indirect
	github.com/go-json-experiment/json v1.27.2 // indirect
	github.com/google/jsonschema-go v0.4.3 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/netresearch/go-cron v0.15.1 // indirect
	golang.org/x/text v0.44.0 // indirect
)

replace github.com/heddle/heddle => ..
