package fake

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"
	"strconv"
)

// maxPixels keeps a small file that claims a huge size from exhausting memory.
const maxPixels = 1 << 27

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

func reencode(file *io.SectionReader, contentType string, quality int) ([]byte, error) {
	config, format, err := image.DecodeConfig(io.NewSectionReader(file, 0, file.Size()))
	switch {
	case err != nil || format != "jpeg" && format != "png":
		return nil, errors.New("it is not a JPEG or a PNG")
	case contentType != "image/"+format:
		return nil, fmt.Errorf("it is image/%s, but was declared as %q", format, contentType)
	case int64(config.Width)*int64(config.Height) > maxPixels:
		return nil, fmt.Errorf("it has more than %d pixels", maxPixels)
	}
	picture, _, err := image.Decode(file)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if format == "png" {
		err = (&png.Encoder{CompressionLevel: png.BestCompression}).Encode(&out, picture)
	} else {
		err = jpeg.Encode(&out, picture, &jpeg.Options{Quality: quality})
	}
	return out.Bytes(), err
}
