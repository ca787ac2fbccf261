package main

import (
	"encoding/json"
	"testing"

	"github.com/harborkit/harborkit/fake"
)

func TestPages(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(exitOK, "pages --json").prints("[]\n")
		r.must(r.harbor.SeedPages(json.RawMessage(`{"id":12345678901234567890}`), json.RawMessage(`{"id":2}`)))
		r.run(exitOK, "pages").prints(`{"id":12345678901234567890}` + "\n" + `{"id":2}` + "\n").hides("warning")
		r.run(exitOK, "pages --json").prints(`[{"id":12345678901234567890},{"id":2}]` + "\n")
	})
}

func TestPagesTakesPagingFlagsAndFailsWhenCutShort(t *testing.T) {
	withRig(t, func(r *rig) {
		pages := r.harbor.Collection("/v1/pages")
		r.must(pages.Seed(json.RawMessage(`{"id":1}`), json.RawMessage(`{"id":2}`)))
		for flag, style := range map[string]fake.PageStyle{
			"--cursor=next_cursor:cursor": fake.PageByCursor, "--page-param=page": fake.PageByNumber, "--offset-param=offset": fake.PageByOffset,
		} {
			pages.Paginate(1, style)
			r.run(exitUsage, "pages --json").prints("").says("cut short", "with --cursor FIELD:PARAM, --page-param", "--unpaged")
			r.run(exitOK, "pages --json --unpaged").prints(`[{"id":1}]` + "\n")
			r.run(exitOK, "pages --json "+flag).prints(`[{"id":1},{"id":2}]` + "\n").hides("warning")
		}
		r.run(exitUsage, "pages --cursor next").says("FIELD:PARAM")
		r.run(exitUsage, "pages --page-param=").says("name a query parameter")
		r.run(exitUsage, "pages --page-param a --offset-param b").says("page-param", "offset-param")
	})
}
