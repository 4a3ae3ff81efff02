package mcp

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// imageTypes are those that all providers take.
var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

func convert(remote *sdk.CallToolResult) (tool.Result, error) {
	raw, err := jsonx.Marshal(remote)
	if err != nil {
		return tool.Result{}, fmt.Errorf("the tool ran, but its result is not JSON: %w", err)
	}
	result := tool.Result{Raw: raw, IsError: remote.IsError}
	for _, content := range remote.Content {
		result.Content = appendPart(result.Content, partOf(content))
	}
	if remote.StructuredContent == nil {
		return result, nil
	}
	if shown := shownBy(remote.Content); !shown.has(remote.StructuredContent) {
		structured, _ := jsonx.Marshal(shown.abridge(remote.StructuredContent)) // it is part of raw
		result.Content = appendPart(result.Content, model.TextPart(string(structured)))
	}
	return result, nil
}

// appendPart puts neighbouring texts on lines of their own in one part.
func appendPart(parts []model.Part, part model.Part) []model.Part {
	if last := len(parts) - 1; last >= 0 && parts[last].Kind == model.KindText && part.Kind == model.KindText {
		parts[last].Text += "\n" + part.Text
		return parts
	}
	return append(parts, part)
}

func partOf(content sdk.Content) model.Part {
	switch content := content.(type) {
	case *sdk.TextContent:
		return model.TextPart(content.Text)
	case *sdk.ImageContent:
		return binaryPart("An image", content.MIMEType, content.Data)
	case *sdk.AudioContent:
		return binaryPart("Audio", content.MIMEType, content.Data)
	case *sdk.ResourceLink:
		return model.TextPart(strings.TrimSpace(fmt.Sprintf("[Link to %s: %s] %s", content.Name, content.URI, content.Description)))
	case *sdk.EmbeddedResource:
		if resource := content.Resource; resource != nil && resource.Blob != nil {
			return binaryPart("Resource "+resource.URI, resource.MIMEType, resource.Blob)
		} else if resource != nil {
			return model.TextPart("[Resource " + resource.URI + "]\n" + resource.Text)
		}
	}
	return model.TextPart("[Content of a kind that cannot be shown.]")
}

// binaryPart goes by the data, since a provider refuses every later request of a
// session whose history has an image that is not what it claims.
func binaryPart(what, declaredType string, data []byte) model.Part {
	if actual := http.DetectContentType(data); slices.Contains(imageTypes, actual) {
		return model.ImagePart(actual, data)
	}
	return model.TextPart(fmt.Sprintf("[%s (%s, %d bytes) cannot be shown.]", what, declaredType, len(data)))
}
