package wire

import (
	"fmt"
	"slices"

	"github.com/heddle/heddle/model"
)

// imageCut is the place in a request up to which images are left out: all in the
// messages before one, and the first few in that one.
type imageCut struct{ message, images int }

// cutImages returns the cut that meets [Rules.MaxImages]. Each move of it costs
// the server's cache from there on, so it moves by a quarter of the limit at a
// time. It passes images that the model has yet to see only if it must.
func (r *Rules) cutImages(messages []*model.Message) imageCut {
	if r.MaxImages == nil {
		return imageCut{}
	}
	excess := countImages(messages...) - *r.MaxImages
	if excess <= 0 {
		return imageCut{}
	}
	answered := len(messages)
	for answered > 0 && (messages[answered-1] == nil || messages[answered-1].Role != model.RoleAssistant) {
		answered--
	}
	stride := max(*r.MaxImages/4, 1)
	omit := max(excess, min((excess+stride-1)/stride*stride, countImages(messages[:answered]...)))
	for i, message := range messages {
		n := countImages(message)
		if n >= omit {
			return imageCut{i, omit}
		}
		omit -= n
	}
	return imageCut{message: len(messages)}
}

// apply returns the message at an index with a note for each image before the cut.
func (cut imageCut) apply(message *model.Message, index int, rules *Rules) *model.Message {
	if cut == (imageCut{}) || index > cut.message {
		return message
	}
	seen := 0
	return replaceImages(message, func() string {
		if seen++; index == cut.message && seen > cut.images {
			return ""
		}
		return fmt.Sprintf("[An image is left out: the server takes at most %d in a request, and the newest are kept.]", *rules.MaxImages)
	})
}

func countImages(messages ...*model.Message) (n int) {
	for _, message := range messages {
		if message != nil {
			n += imagesIn(message.Parts)
		}
	}
	return n
}

func imagesIn(parts []model.Part) (n int) {
	for _, part := range parts {
		if part.Kind == model.KindImage {
			n++
		} else if part.Kind == model.KindResult && part.Result != nil {
			n += imagesIn(part.Result.Content)
		}
	}
	return n
}

// replaceImages calls note for each image in order, and returns the message with
// that text in the image's place, unless it is empty.
func replaceImages(message *model.Message, note func() string) *model.Message {
	if countImages(message) == 0 {
		return message
	}
	var replace func(parts []model.Part) []model.Part
	replace = func(parts []model.Part) []model.Part {
		parts = slices.Clone(parts)
		for i, part := range parts {
			switch part.Kind {
			case model.KindResult:
				parts[i].Result = new(*part.Result)
				parts[i].Result.Content = replace(part.Result.Content)
			case model.KindImage:
				if text := note(); text != "" {
					parts[i] = model.TextPart(text)
				}
			}
		}
		return parts
	}
	return &model.Message{Role: message.Role, Parts: replace(message.Parts)}
}
