package doctor

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/jpeg"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/internal/callctx"
)

const hourLimit = 50

// examineUpload compresses a tiny image. The client must have no cache.
func examineUpload(ctx context.Context, r *Report, files *freefiletools.Client) error {
	a := assumption{"upload", "POST /api/image-compress returns an image"}
	var tiny bytes.Buffer
	if err := jpeg.Encode(&tiny, image.NewGray(image.Rect(0, 0, 16, 16)), nil); err != nil {
		return err
	}
	var response harborkit.Response
	ctx = callctx.WithHooks(ctx, callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
		return func(r callctx.Result) {
			response.StatusCode = r.Status
			response.Header = r.Header
		}, nil
	}})
	_, err := files.CompressImage(ctx, freefiletools.FromBytes("doctor.jpg", tiny.Bytes()), freefiletools.CompressParams{Quality: 80})
	switch {
	case err == nil:
		r.add(a.ok("an image"))
	case isFinding(err) && !errors.Is(err, harborkit.ErrUnauthorized):
		r.add(a.mismatch(describe(err), "Compressing will fail. Check FFT_BASE_URL, and any gateway on the way."))
	default:
		return err
	}
	r.add(checkLimit("upload ", response, hourLimit), checkRemaining("upload ", response))
	return nil
}
