package fake

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strconv"
	"time"
)

// formRoom is what a body may hold beside its files: fields and part headers.
const formRoom = 1 << 20

// FreeFileToolsConfig configures [NewFreeFileTools]. A zero field takes its default.
type FreeFileToolsConfig struct {
	// APIKey is the key expected in the x-api-key header: by default [APIKey].
	APIKey string
	// Limit is the number of requests in a rolling hour: by default 50.
	Limit int
	// MaxFileBytes caps the files of one request, taken together. Assumption:
	// the documented 25 MB is 25 MiB.
	MaxFileBytes int64
	// LogSize is how many of the latest calls, and of the latest uploads, are
	// kept. Zero keeps them all, and a negative size none.
	LogSize int
}

// FreeFileTools imitates FreeFileTools for one key. It serves the documented
// route, POST /api/image-compress, and any that the user mounts. A JPEG is
// really re-encoded, at the quality asked.
//
// Assumption: every request with the right key is charged when it arrives,
// however it ends, unless it gets a 429. Too much file gets a 413, and a bad
// form a 400.
//
// Assumption: quality runs from 1 to 100 and is 80 if absent. A PNG is accepted
// too, and re-encoded without loss whatever the quality. Any other file, or one
// whose content type is not its real one, gets a 415.
type FreeFileTools struct {
	*server
	key      string
	maxFiles int64
	hour     rollingHour
	routes   routes
	uploads  history[Upload]
}

// Upload is a file that [FreeFileTools] received.
type Upload struct {
	Field       string // the form field
	Name        string // the file's name, without any directory
	ContentType string // as the client declared it
	Size        int
	SHA256      string // in hex; empty for an empty file
}

// NewFreeFileTools returns a service whose hour is unspent. It panics if a
// limit is negative.
func NewFreeFileTools(c FreeFileToolsConfig) *FreeFileTools {
	f := &FreeFileTools{
		key:      cmp.Or(c.APIKey, APIKey),
		maxFiles: setting("MaxFileBytes", c.MaxFileBytes, 25<<20),
		hour:     rollingHour{limit: setting("Limit", c.Limit, 50)},
		uploads:  history[Upload]{size: c.LogSize},
	}
	f.server = newServer(f, withRoom(f.maxFiles, formRoom), c.LogSize)
	f.routes.documented.HandleFunc("POST /api/image-compress", f.compress)
	return f
}

// Handle mounts another tool at an [http.ServeMux] pattern, behind the key, the
// size limit and the hour's budget. It takes precedence over the documented
// route. The response is sent once h returns.
func (f *FreeFileTools) Handle(pattern string, h http.Handler) {
	f.routes.mounted.Handle(pattern, h)
}

// Spend makes n calls as another program with the same key would, and returns
// how many the budget allowed. They are not logged or counted.
func (f *FreeFileTools) Spend(n int) (granted int) {
	granted, _, _ = f.hour.take(n)
	return granted
}

// Uploads returns the files of the requests that passed the key, the budget and
// the size limit, oldest first.
func (f *FreeFileTools) Uploads() []Upload {
	return f.uploads.all()
}

func (f *FreeFileTools) serve(w *response, r *request) {
	if r.Header.Get("X-Api-Key") != f.key {
		_, left, _ := f.hour.take(0)
		w.setBudget(f.hour.limit, left)
		f.refuse(w, http.StatusUnauthorized, "", "The API key is missing or wrong.", 0)
		return
	}
	granted, left, wait := f.hour.take(1)
	w.setBudget(f.hour.limit, left)
	w.charged = granted > 0
	if !w.charged {
		f.refuse(w, http.StatusTooManyRequests, "", "This hour's requests are used up.", wait)
		return
	}
	h, _ := f.routes.find(r.Request)
	if h == nil {
		f.refuse(w, http.StatusNotFound, "", "No such route is mounted on the fake.", 0)
		return
	}
	uploads, total, err := filesIn(r)
	switch {
	case r.tooLarge || total > f.maxFiles:
		f.refuse(w, http.StatusRequestEntityTooLarge, "", fmt.Sprintf("The limit is %d bytes of file.", f.maxFiles), 0)
	case err != nil:
		f.refuse(w, http.StatusBadRequest, "", "The form cannot be read: "+err.Error(), 0)
	default:
		for _, u := range uploads {
			f.uploads.add(u)
		}
		r.forward(w, h)
	}
}

// filesIn lists the files in r's form and adds up their sizes. A body of any
// other kind counts whole.
func filesIn(r *request) (uploads []Upload, total int64, err error) {
	kind, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if kind != "multipart/form-data" {
		return nil, int64(r.body.Len()), nil
	}
	form := multipart.NewReader(bytes.NewReader(r.body.Bytes()), params["boundary"])
	for {
		part, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF means that the form was cut short.
			return uploads, total, nil
		}
		if err != nil {
			return nil, 0, err
		}
		data, err := io.ReadAll(part)
		if err != nil {
			return nil, 0, err
		}
		if name := part.FileName(); name != "" {
			uploads = append(uploads, Upload{part.FormName(), name, part.Header.Get("Content-Type"), len(data), digest(data)})
			total += int64(len(data))
		}
	}
}

func (*FreeFileTools) refuse(w http.ResponseWriter, status int, code, message string, wait time.Duration) {
	switch status {
	case http.StatusUnauthorized:
		code = cmp.Or(code, "Unauthorized")
	case http.StatusTooManyRequests:
		code = cmp.Or(code, "Rate limit exceeded")
	default:
		code = cmp.Or(code, madeUpCode(status))
	}
	setRetryAfter(w, wait)
	writeJSON(w, status, struct {
		Error      string `json:"error"`
		Message    string `json:"message"`
		RetryAfter int    `json:"retryAfter,omitempty"`
	}{code, message, seconds(wait)})
}

// compress serves POST /api/image-compress.
func (f *FreeFileTools) compress(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseMultipartForm(f.maxBody) // With room for it all, nothing goes to disk. FormFile reports a failure.
	file, header, err := r.FormFile("file")
	if err != nil {
		f.refuse(w, http.StatusBadRequest, "", `The form needs a named file in the field "file".`, 0)
		return
	}
	quality, err := strconv.Atoi(cmp.Or(r.PostFormValue("quality"), "80"))
	if err != nil || quality < 1 || quality > 100 {
		f.refuse(w, http.StatusBadRequest, "", "The quality must be a whole number from 1 to 100.", 0)
		return
	}
	contentType := header.Header.Get("Content-Type")
	result, err := reencode(io.NewSectionReader(file, 0, header.Size), contentType, quality)
	if err != nil {
		f.refuse(w, http.StatusUnsupportedMediaType, "", "The file cannot be compressed: "+err.Error(), 0)
		return
	}
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(result) // The writer is a response, which cannot fail.
}
