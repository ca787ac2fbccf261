package sheet_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/harborkit/harborkit/bulk/sheet"
)

const cleanCSV = `slug,title,zip,price:number,live:bool,since
shop,Café Müller,007,9.9,true,2024-03-15
blog,"News, ""views""
日本語",01234,1234.5,false,2023-12-01
jobs,,=1+1,0.3,true,
`

const cleanPlan = `create "shop" in /links
  live: true
  price: 9.9
  since: "2024-03-15"
  slug: "shop"
  title: "Café Müller"
  zip: "007"
create "blog" in /links
  live: false
  price: 1234.5
  since: "2023-12-01"
  slug: "blog"
  title: "News, \"views\"\n日本語"
  zip: "01234"
create "jobs" in /links
  live: true
  price: 0.3
  slug: "jobs"
  zip: "=1+1"
3 to create, 0 to update, 0 to delete, 0 unchanged; 3 requests, 0s of waiting for budget`

func encoded(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	text, err := e.NewEncoder().String(text)
	must(t, err)
	return text
}

func TestAFileAsPeopleSaveItGivesTheSamePlan(t *testing.T) {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }
	tabs := replace("News,", "News,", ",", "\t")
	const lines = `{"slug":"shop","title":"Caf\u00e9 Müller","zip":"007","price":9.9,"live":true,"since":"2024-03-15"}
{"slug":"blog","title":"News, \"views\"\n日本語","zip":"01234","price":1234.5,"live":false,"since":"2023-12-01"}
{"slug":"jobs","zip":"=1+1","price":0.3,"live":true}`
	for name, file := range map[string]string{
		"clean":                   cleanCSV,
		"Windows":                 "\ufeff" + replace("\n", "\r\n", "true", "TRUE", "false", "FALSE"),
		"old Mac":                 replace("\n", "\r"),
		"doubled CR":              replace("\n", "\r\r\n"),
		"no last line end":        strings.TrimSuffix(cleanCSV, ",\n"),
		"German":                  "sep=;\n" + replace("News,", "News,", ",", ";", "9.9", "9,90", "1234.5", "1.234,50", "0.3", "0,3"),
		"tabs":                    tabs,
		"Unicode text":            encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), tabs),
		"big-endian":              encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), cleanCSV),
		"titles":                  "\"Our\" links; all of them\nby slug, 5\" wide\n\n,,,\n" + cleanCSV,
		"empty rows":              replace("\njobs", "\n\n, ,,\njobs") + ",,,,,\n\n",
		"empty columns":           replace("slug,", ",slug,", "shop", ",shop", "blog", ",blog", "jobs", ",jobs", "since", "since,,"),
		"spaced header":           replace("slug,title,zip,price:number", "\u00a0slug ,\" title\",zip\t, price : Number"),
		"spaced keys":             replace("shop", " shop "),
		"spaced delimiters":       replace("News,", "News,", ",", ", "),
		"spaced and quoted":       replace("News,", "News,", ",title", `, "title"`, ",", ", "),
		"spaced but for quotes":   replace(`,"News,`, `,"News,`, ",", ", "),
		"a key in capitals":       replace("slug,", "SLUG,"),
		"labels above the header": "Slug,Its title\n" + cleanCSV,
		"a title of two lines":    "\"By\nslug\";;\n" + cleanCSV,
		"Polish, with commas":     replace("9.9", `"9,9"`, "1234.5", `"1 234,5"`, "true", "PRAWDA", "false", "FAŁSZ"),
		"JSON Lines":              "\ufeff\n" + strings.ReplaceAll(lines, "\n", "\r\n\r\n"),
		"a JSON array":            "[\n" + strings.ReplaceAll(lines, "\n", ",\n") + "]\n",
	} {
		withRig(t, name, func(r *rig) { r.same(r.plan(file).String(), cleanPlan) })
	}
}

func TestCellsKeepTheirText(t *testing.T) {
	withRig(t, "spaces and quotes", func(r *rig) {
		r.sync("slug, a, b\nx, padded ,5\" nail\n", `POST /links {"a":"padded ","b":"5\" nail","slug":"x"}`)
		r.sync("slug,a\ny, padded \n", `POST /links {"a":" padded ","slug":"y"}`)
		r.sync("slug,a,b\nz, \"1,2\", 3\n", `POST /links {"a":"1,2","b":" 3","slug":"z"}`)
	})
	withRig(t, "the header settles the delimiter", func(r *rig) {
		r.sync("slug;a,b,c\nx;1,2,3\n", `POST /links {"a,b,c":"1,2,3","slug":"x"}`)
	})
	withRig(t, "JSON", func(r *rig) {
		r.sync(`slug,a:json,b:json,og:title`+"\n"+`x,"{""n"": 12345678901234567890.10}",TRUE,1:2`,
			`POST /links {"a":{"n":12345678901234567890.10},"b":true,"og:title":"1:2","slug":"x"}`)
	})
}

func TestEncodingIsNamedAndNeverGuessed(t *testing.T) {
	const text = "slug\nCafé €\n"
	western := encoded(t, charmap.Windows1252, text)
	withRig(t, "refused", func(r *rig) {
		r.refuses(western, "line 2", "Options.Encoding")
		r.refuses("slug\ra\r"+strings.Repeat("x", 500)+"\xb3\rb", "line 3", `xł" in windows-1250`, `x³" in windows-1252`)
		r.refuses("\ufeff"+western, "Options.Encoding")
		r.refuses(encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "slug\na\n"), "Options.Encoding")
		r.opts.Encoding = "shift_jis"
		r.refuses("slug\n\x81\n", "not shift_jis")
		r.opts.Encoding = "klingon"
		r.refuses(text, `no encoding "klingon"`)
	})
	withRig(t, "named", func(r *rig) {
		r.holds(r.plan("slug\n\ufffd\n").String(), "\ufffd")
		r.opts.Encoding = "cp1252"
		r.holds(r.plan(western).String(), "Café €")
		r.holds(r.plan("\ufeff"+text).String(), "Café €")
	})
}

func TestNumbersKeepEveryDigitOrAreRefused(t *testing.T) {
	const twoWays, notOne = "it could be", "not a number"
	for _, c := range []struct{ delimiter, cell, want string }{
		{",", "12345678901234567890.0123456789", "12345678901234567890.0123456789"},
		{",", "007", "7"}, {",", " +.50 ", "0.5"}, {",", "−1.5E-3", "-0.0015"}, {",", "1e400", "1e400"}, {",", "-0", "0"},
		{",", "1.234", "1.234"}, {",", "1,234.5", "1234.5"}, {",", "1,234,567", "1234567"}, {",", "1'234", "1234"},
		{";", "9,90", "9.9"}, {";", "9.90", "9.9"}, {";", "0,125", "0.125"}, {";", "1,2340", "1.234"}, {";", "-1\u00a0234,5", "-1234.5"},
		{";", "1.234.567", "1234567"}, {";", "12", "12"}, {";", "1'234", "1234"}, {"\t", "9,90", "9.9"}, {"\t", "1.234", "1.234"},
		{",", "1,234", twoWays}, {";", "1.234", twoWays}, {";", "1,234", twoWays}, {"\t", "1,234", twoWays}, {",", "9,90", "9.9"},
		{",", "NaN", notOne}, {",", ".", notOne}, {",", "5.", notOne}, {",", "-", notOne}, {",", "$5", notOne}, {";", "1,2,3", notOne}, {",", "0x10", notOne}, {",", "1e9999999999", notOne},
	} {
		withRig(t, c.delimiter+c.cell, func(r *rig) {
			file := "slug" + c.delimiter + "n:number\nx" + c.delimiter + `"` + c.cell + `"`
			if strings.Contains(c.want, " ") {
				r.refuses(file, `row 2, column "n"`, c.want)
			} else {
				r.sync(file, `POST /links {"n":`+c.want+`,"slug":"x"}`)
			}
		})
	}
}

func TestOneDecimalCommaPutsAPointInDoubt(t *testing.T) {
	withRig(t, "commas", func(r *rig) {
		r.refuses("slug,n:number\na,1.234\nb,\"9,90\"", `row 2, column "n": "1.234": it could be 1.234 or 1234`)
	})
	withRig(t, "tabs", func(r *rig) {
		r.refuses("slug\tn:number\na\t1.234\nb\t9,90", `row 2, column "n": "1.234": it could be 1.234 or 1234`)
		r.sync("slug\tn:number\ttext\na\t1.234\t9,90", `POST /links {"n":1.234,"slug":"a","text":"9,90"}`)
	})
}

func TestEveryFaultOfAFileIsNamedBeforeAnyRequest(t *testing.T) {
	for name, c := range map[string]struct {
		path, file string
		want       []string
	}{
		"rows": {"/links", "Title\n\nslug,n:number,b:bool,j:json\na,,,\"[\n]\"\n ,1\n\na \nb,x,maybe,{\nc,1,1,1,stray\nslug,n:number,b:bool,j:json", []string{
			`row 5, column "slug": the key is empty`, `row 7, column "slug": the key "a" comes twice: it is in row 4`,
			`row 8, column "n": "x"`, `row 8, column "b": "maybe"`, `row 8, column "j": "{"`,
			`row 9, column E: "stray" has no header`, `row 10, column "slug": the header is repeated`,
		}},
		"path cells": {"/p/{page}/links", "page,slug\n,a\n.,b\n..,c\n", []string{
			`row 2, column "page": it is empty`, `row 3, column "page": "."`, `row 4, column "page": ".."`,
		}},
		"JSON Lines": {"/links", "{\"slug\":1}\n\n{\"slug\":1.0}\n{\"a\":1,\n\"a\":2}\n7\n{oops}", []string{
			`row 3, column "slug": the key "1" comes twice`, `row 4, column "a": the field is repeated`, `row 4, column "slug": the key is empty`,
			"row 6: it must be a JSON object", "row 7: what begins here is not valid JSON",
		}},
		"JSON in a fence":    {"/links", "```json\n{\"slug\":\"a\"}\n```", []string{"row 1: what begins here is not valid JSON"}},
		"a cut-off array":    {"/links", `[{"slug":"a"}`, []string{"no closing"}},
		"a stray bracket":    {"/links", "{\"slug\":\"a\"}\n]\n{\"slug\":\"b\"}", []string{"row 2: what begins here is not valid JSON"}},
		"a repeated header":  {"/links", "slug,a, a:number\n", []string{`row 1, column "a": the header is repeated, in columns B and C`}},
		"no path column":     {"/p/{page}", "slug\n", []string{`row 1: the header has no column "page"`}},
		"no key column":      {"/links", "slugs,a\n", []string{`no row near the top has the key column "slug"`}},
		"a header far down":  {"/links", strings.Repeat("\"a\";1\n", 1000) + "slug\n", []string{"no row near the top"}},
		"an unclosed quote":  {"/links", "slug,a\nx,\"open\ny,1\n", []string{"row 2, column B", "quote"}},
		"and a bare one":     {"/links", "slug,a,b\nx,5\" nail,\"open\ny,1,2\n", []string{"row 2, column C", "quote"}},
		"pasted from a chat": {"/links", "```csv\nslug\na\n```\n", []string{`row 4, column "slug"`, "Markdown"}},
		"a header of dots":   {"/links", "slug,a" + strings.Repeat(".a", 64) + "\n", []string{"limit of 64 levels"}},
		"a type alone":       {"/links", "slug,:number\nx,1\n", []string{`row 2, column B: "1" has no header`}},
		"no text":            {"/links", " \n", []string{"the file is empty"}},
		"an old workbook":    {"/links", "\xd0\xcf\x11\xe0", []string{"save it as .xlsx"}},
		"very many":          {"/links", "slug\n" + strings.Repeat("\x1b\n", 61), []string{`"\x1b"`, "and 10 more"}},
	} {
		withRig(t, name, func(r *rig) {
			r.opts.Path = c.path
			r.refuses(c.file, c.want...)
			if calls := r.server.Calls(); len(calls) > 0 {
				r.Errorf("the server saw %v", calls)
			}
		})
	}
}

func TestOptionsAreChecked(t *testing.T) {
	for want, o := range map[string]sheet.Options{
		"are needed":         {Path: "/l"},
		"both the key and":   {Path: "/l/{k}", Key: "k"},
		"braces only around": {Path: "/l?p={page}", Key: "k"},
		"put {id} in it":     {Path: "/{page}", Key: "k", UpdatePath: "/{page}"},
		"cannot update":      {Path: "/l", Key: "k", UpdateMethod: "delete"},
		"needs a limit":      {Path: "/l", Key: "k", Delete: true},
		"not a workbook":     {Path: "/l", Key: "k", Sheet: "Links"},
	} {
		withRig(t, want, func(r *rig) {
			o.LockDir = r.opts.LockDir
			r.opts = o
			r.refuses("k,page\n", want)
		})
	}
}
