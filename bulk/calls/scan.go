package calls

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
)

var (
	errCallTooLong = fmt.Errorf("the call is longer than the limit of %d MiB", maxCallBytes>>20)
	errFileTooLong = fmt.Errorf("the file is longer than the limit of %d MiB: split it", maxFileBytes>>20)
)

// A value is a piece of JSON, and the line on which it begins.
type value struct {
	text json.RawMessage
	line int
}

// values yields the JSON values in r, or the elements of its one array. An error
// is the last thing yielded, and comes with a line too.
func values(r io.Reader) iter.Seq2[value, error] {
	return func(yield func(value, error) bool) {
		src := &source{r: decoded(r), line: 1}
		dec := json.NewDecoder(src)
		inArray := dec.More() && src.skipTo(dec.InputOffset()) == '['
		if inArray {
			_, _ = dec.Token() // The bracket that was just seen.
		}
		fail := func(err error) { yield(value{line: src.nextLine()}, explain(err)) }
		for dec.More() {
			var text json.RawMessage
			if err := dec.Decode(&text); err != nil {
				fail(err)
				return
			}
			src.skipTo(dec.InputOffset() - int64(len(text)))
			if len(text) > maxCallBytes {
				fail(errCallTooLong)
				return
			}
			if !yield(value{text, src.line}, nil) {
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
		if _, err := dec.Token(); errors.Is(err, io.EOF) {
			return errors.New(`the array has no closing "]"`)
		} else if err != nil {
			return err
		}
		src.skipTo(dec.InputOffset())
	}
	switch _, err := dec.Token(); {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil:
		return errors.New("more follows the array: write one array, or one call on each line")
	default:
		return err
	}
}

func explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errors.New("the file ends in the middle of a call")
	}
	if errors.As(err, new(*json.SyntaxError)) {
		return fmt.Errorf("what begins here is not valid JSON: %w", err)
	}
	return err
}

// A source feeds a decoder. It keeps the text from the last value on, to count
// lines and to refuse a value over the limit without reading to its end.
type source struct {
	r       io.Reader
	err     error // It sticks, because Decoder.More drops the one that it meets.
	pending []byte
	offset  int64 // of pending in the text
	line    int   // on which pending begins
}

func (s *source) Read(p []byte) (int, error) {
	const slack = 64 << 10 // for the space between calls
	switch {
	case s.err != nil:
		return 0, s.err
	case len(s.pending) > maxCallBytes+slack:
		return 0, errCallTooLong
	case s.offset > maxFileBytes:
		return 0, errFileTooLong
	}
	n, err := s.r.Read(p)
	s.pending, s.err = append(s.pending, p[:n]...), err
	return n, err
}

// skipTo drops the text before offset, and returns the byte there, if it has been read.
func (s *source) skipTo(offset int64) byte {
	n := offset - s.offset
	s.line += bytes.Count(s.pending[:n], []byte("\n"))
	s.pending, s.offset = s.pending[n:], offset
	if len(s.pending) == 0 {
		return 0
	}
	return s.pending[0]
}

// nextLine returns the line on which the next value begins.
func (s *source) nextLine() int {
	const space = " \t\r\n"
	rest := bytes.TrimLeft(s.pending, space)
	if after := bytes.TrimLeft(bytes.TrimPrefix(rest, []byte(",")), space); bytes.HasPrefix(after, []byte("{")) {
		rest = after
	}
	if len(rest) == 0 {
		return s.line
	}
	return s.line + bytes.Count(s.pending[:len(s.pending)-len(rest)], []byte("\n"))
}
