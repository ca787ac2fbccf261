package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
)

// A Value is a piece of JSON, and the line on which it begins.
type Value struct {
	Text json.RawMessage
	Line int
}

// Lines yields the values of JSON Lines, which may also be indented, or the elements
// of one array. A value may take maxBytes, and errors call it by noun, such as "call".
// An error is the last thing yielded, and comes with a line too.
func Lines(r io.Reader, noun string, maxBytes int) iter.Seq2[Value, error] {
	return func(yield func(Value, error) bool) {
		tooLong := fmt.Errorf("the %s is longer than the limit of %d MiB", noun, maxBytes>>20)
		src := &source{r: r, line: 1, maxBytes: maxBytes, tooLong: tooLong}
		dec := json.NewDecoder(src)
		inArray := false
		if dec.More() {
			src.skipTo(dec.InputOffset())
			inArray = bytes.HasPrefix(src.pending, []byte("["))
		}
		if inArray {
			_, _ = dec.Token() // The bracket that was just seen.
		}
		fail := func(err error) { yield(Value{Line: src.nextLine()}, explain(err, noun)) }
		for dec.More() {
			var text json.RawMessage
			if err := dec.Decode(&text); err != nil {
				fail(err)
				return
			}
			src.skipTo(dec.InputOffset() - int64(len(text)))
			if len(text) > maxBytes {
				fail(tooLong)
				return
			}
			if !yield(Value{text, src.line}, nil) {
				return
			}
			src.skipTo(dec.InputOffset())
		}
		if err := checkEnd(dec, src, inArray); err != nil {
			fail(err)
		}
	}
}

// checkEnd makes sure that nothing follows the last value but the array's end.
func checkEnd(dec *json.Decoder, src *source, inArray bool) error {
	if inArray {
		_, err := dec.Token()
		if errors.Is(err, io.EOF) {
			return errors.New(`the array has no closing "]"`)
		}
		if err != nil {
			return err
		}
		src.skipTo(dec.InputOffset())
	}
	_, err := dec.Token()
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil:
		return errors.New("more follows the array: write one array, or one object on each line")
	default:
		return err
	}
}

func explain(err error, noun string) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("the file ends in the middle of a %s", noun)
	}
	if errors.As(err, new(*json.SyntaxError)) {
		return fmt.Errorf("what begins here is not valid JSON: %w", err)
	}
	return err
}

// A source feeds a decoder. It keeps the text from the last value on, to count
// lines and to refuse a value over the limit without reading to its end.
type source struct {
	r        io.Reader
	maxBytes int
	tooLong  error

	err     error  // It sticks, because Decoder.More drops the one that it meets.
	pending []byte // read, and not yet skipped
	offset  int64  // of pending in the text
	line    int    // on which pending begins
}

func (s *source) Read(p []byte) (int, error) {
	const slack = 64 << 10 // for the space between values
	switch {
	case s.err != nil:
		return 0, s.err
	case len(s.pending) > s.maxBytes+slack:
		return 0, s.tooLong
	}
	n, err := s.r.Read(p)
	s.pending = append(s.pending, p[:n]...)
	s.err = err
	return n, err
}

// skipTo drops the text before offset, and counts its lines.
func (s *source) skipTo(offset int64) {
	n := offset - s.offset
	s.line += bytes.Count(s.pending[:n], []byte("\n"))
	s.pending = s.pending[n:]
	s.offset = offset
}

// nextLine returns the line on which the next value begins.
func (s *source) nextLine() int {
	const space = " \t\r\n"
	rest := bytes.TrimLeft(s.pending, space)
	afterComma := bytes.TrimLeft(bytes.TrimPrefix(rest, []byte(",")), space)
	if bytes.HasPrefix(afterComma, []byte("{")) {
		rest = afterComma
	}
	if len(rest) == 0 {
		return s.line
	}
	return s.line + bytes.Count(s.pending[:len(s.pending)-len(rest)], []byte("\n"))
}
