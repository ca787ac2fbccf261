package main

import "testing"

func TestTheUsersTextIsNotTakenForAnOptionsName(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("links.csv", "slug\nOptions.Key\nOptions.Key\n")
		r.run(exitUsage, syncLinks).says(`"Options.Key" comes twice`)
		r.run(exitUsage, syncLinks+" --encoding Options.Sheet").says(`"Options.Sheet": --encoding takes`)
		r.run(exitUsage, "sync Options.Path --path /a --key slug").says("Options.Path")

		r.seed(`{"slug":"Options.Key"}`, `{"slug":"Options.Key"}`, `{"slug":"Options.IDField"}`)
		r.write("links.csv", "slug,v\nOptions.IDField,1\n")
		r.run(exitUsage, syncLinks).says(`"Options.Key"`, "with --skip-duplicates")
		r.run(exitOK, syncLinks+" --skip-duplicates --overwrite --dry-run").shows(`have them: "Options.Key"`)
		r.run(exitUsage, syncLinks+" --skip-duplicates --overwrite --id-field uid").says(`the record "Options.IDField"`, "--id-field can name another")

		r.Setenv("LH_BASE_URL", "http://127.0.0.1:WithReserve")
		r.run(exitUsage, "pages").hides("--reserve")
	})
}
