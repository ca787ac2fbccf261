package harbortest_test

import (
	"bytes"
	"errors"
	"image"
	"image/jpeg"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
)

func compressBlank(t *testing.T, client *freefiletools.Client) (*freefiletools.Result, error) {
	t.Helper()
	var photo bytes.Buffer
	if err := jpeg.Encode(&photo, image.NewGray(image.Rect(0, 0, 8, 8)), nil); err != nil {
		t.Fatal(err)
	}
	return client.CompressImage(t.Context(), freefiletools.FromBytes("blank.jpg", photo.Bytes()), freefiletools.CompressParams{})
}

func TestFreeFileToolsWaitsOutTheHourInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := harbortest.FreeFileTools(t, harborkit.WithJitter(0))
		server.Spend(50)
		start := time.Now()
		if _, err := compressBlank(t, client); err != nil {
			t.Fatal(err)
		}
		if time.Since(start) != time.Hour || len(server.Uploads()) != 1 {
			t.Errorf("uploaded %v in %v", server.Uploads(), time.Since(start))
		}
	})
}

func TestFreeFileToolsForAppliesTheConfig(t *testing.T) {
	server := fake.NewFreeFileTools(fake.FreeFileToolsConfig{APIKey: "fft_other"})
	if _, err := compressBlank(t, harbortest.FreeFileToolsFor(t, server, freefiletools.Config{})); !errors.Is(err, harborkit.ErrUnauthorized) {
		t.Errorf("with the default key got %v, want ErrUnauthorized", err)
	}
	client := harbortest.FreeFileToolsFor(t, server, freefiletools.Config{APIKey: "fft_other", CacheDir: t.TempDir()})
	for _, cached := range []bool{false, true} {
		if got, err := compressBlank(t, client); err != nil || got.Cached != cached {
			t.Errorf("got %+v, %v; want Cached %v", got, err, cached)
		}
	}
}

func TestFreeFileToolsRespondersDriveTheRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, mock := harbortest.MockFreeFileTools(t, harborkit.WithJitter(0))
		mock.RegisterMatcherResponder(http.MethodPost, "/api/image-compress", httpmock.BodyContainsString(`filename="blank.jpg"`), harbortest.Sequence(
			harbortest.FreeFileToolsErrorResponder(http.StatusTooManyRequests, "Rate limit exceeded"),
			harbortest.FreeFileToolsRateLimitResponder(1742*time.Second),
			harbortest.FileResponder("image/jpeg", []byte("smaller")),
			harbortest.FreeFileToolsErrorResponder(http.StatusUnauthorized, "Unauthorized"),
		))
		start := time.Now()
		got, err := compressBlank(t, client)
		if err != nil || string(got.Data) != "smaller" || got.ContentType != "image/jpeg" {
			t.Errorf("got %+v, %v", got, err)
		}
		if want := (60 + 1742) * time.Second; time.Since(start) != want {
			t.Errorf("took %v, want %v", time.Since(start), want)
		}
		_, err = compressBlank(t, client)
		if api, ok := errors.AsType[*harborkit.APIError](err); !ok || api.StatusCode != http.StatusUnauthorized || api.Code != "Unauthorized" {
			t.Errorf("got %v", err)
		}
	})
}
