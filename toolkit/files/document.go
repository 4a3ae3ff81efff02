package files

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/text/textfile"
)

// document is a file's text, and what a change must keep. The zero value is a new file.
type document struct {
	text     string
	encoding textfile.Encoding
	// charset is what the call named. It counts only if the file shows no encoding of its own.
	charset charset
	// wasUTF8 reports that the file is UTF-8, and not just ASCII.
	wasUTF8 bool
	info    fs.FileInfo
}

// loadDocument sets info for any regular file that it can open, even if that is not text.
func loadDocument(root *os.Root, name string, named charset) (doc document, err error) {
	doc.charset = named
	file, err := openRegular(root, name)
	if err != nil {
		return doc, err
	}
	defer file.Close()
	if doc.info, err = file.Stat(); err != nil {
		return doc, err
	}
	data, err := load(file)
	switch {
	case err != nil:
	case named.codec == nil || textfile.Detect(data) != textfile.Encoding{}:
		doc.charset.codec = nil
		doc.text, doc.encoding, err = decode(data)
	default:
		doc.wasUTF8 = utf8.Valid(data) && !isASCII(string(data))
		doc.text, err = named.decode(data)
	}
	return doc, err
}

// unknownEncoding reports that the file is not UTF-8, and that the call has not said what it is.
func (d document) unknownEncoding() bool { return d.charset.name == "" && !utf8.ValidString(d.text) }

func (d document) encode(text string) ([]byte, error) {
	if d.charset.codec != nil {
		return d.charset.encode(text)
	}
	return d.encoding.Encode(text), nil
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// withLineEnds gives text the line end that most of the document has, if it has any.
func (d document) withLineEnds(text string) string {
	switch lines := strings.Count(d.text, "\n"); {
	case lines == 0:
		return text
	case strings.Count(d.text, "\r\n")*2 > lines:
		return strings.ReplaceAll(toLF(text), "\n", "\r\n")
	default:
		return toLF(text)
	}
}

// save replaces the file in one step: a reader, or a crash, finds the old text or the new.
func (d document) save(root *os.Root, name string, data []byte) error {
	mode := fs.FileMode(0o666)
	if d.info != nil {
		if mode = d.info.Mode().Perm(); mode&0o222 == 0 {
			return errors.New("the file is read-only")
		}
	}
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	temporary := path.Join(path.Dir(name), ".heddle-"+rand.Text())
	file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if d.info != nil {
		keepOwner(file, d.info)
		err = errors.Join(err, file.Chmod(mode)) // the umask may have narrowed it
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		_ = root.Remove(temporary) // the first error is the one to report
	}
	return err
}
