package sheet_test

import (
	"testing"
)

func TestTheListedRecordsSettleAColumnsFieldAndType(t *testing.T) {
	const listed = `{"id":1,"slug":"a","title":"old","n":1,"ok":true,"made":"then"}`
	withRig(t, "cells", func(r *rig) {
		r.seed(r.links, listed, `{"id":2,"slug":"b","n":null,"ok":""}`)
		r.opts.Omit, r.opts.Overwrite = []string{"Made"}, true
		r.sync("ID;Slug;TITLE;N;ok;Made\n9;a;new;1,0;PRAWDA;now\n;c;007;2,5;no", `POST /links {"n":2.5,"ok":false,"slug":"c","title":"007"}`, `PATCH /links/1 {"title":"new"}`)
		r.opts.Key = "Slug"
		r.sync("Slug,n:text\na,2", `PATCH /links/1 {"n":"2"}`)
	})
	withRig(t, "JSON Lines", func(r *rig) {
		r.seed(r.links, listed)
		r.sync(`{"slug":"a","Title":"new","n":"2"}`, `PATCH /links/1 {"n":"2","title":"new"}`)
		r.refuses(`{"slug":"a","Title":"x"}`+"\n"+`{"slug":"b","title":"x"}`, `row 2, column "title": it is the same listed field as "Title"`)
	})
	withRig(t, "a number as the key", func(r *rig) {
		r.seed(r.links, `{"id":1,"slug":7}`)
		r.sync("slug\n07\n8", `POST /links {"slug":8}`)
		r.refuses("slug\n7\n7.0", "comes twice")
	})
	withRig(t, "a path column", func(r *rig) {
		r.seed(r.server.Collection("/p/007/links"), `{"id":1,"slug":"a","page":7}`)
		r.opts.Path = "/p/{page}/links"
		r.sync("Page,slug,v\n007,a,1", `PATCH /p/007/links/1 {"v":"1"}`)
	})
	withRig(t, "doubt", func(r *rig) {
		r.seed(r.links, `{"id":1,"slug":"a","title":"x","url":"x","URL":"y"}`)
		r.refuses("slug,title,Title,Url\n", `column "title": the header is repeated, in columns B and C`, `column "Url": it could be the listed field "URL", "url"`)
		r.sync("slug,URL,url\na,y,x")
	})
	withRig(t, "a colon in a field's name", func(r *rig) {
		r.seed(r.links, `{"id":1,"slug":"a","og:url":"/a","page:next":"b"}`)
		r.sync("slug,og:url,page:next,dc:date:text\na,/b,c,2027", `PATCH /links/1 {"dc:date":"2027","og:url":"/b","page:next":"c"}`)
	})
}

func TestASuffixThatIsNearlyOneOfOursIsRefused(t *testing.T) {
	withRig(t, "suffixes", func(r *rig) {
		for suffix, meant := range map[string]string{
			"numbr": "number", "nubmer": "number", "num": "number", "int": "number", "Boolean": "bool", "bol": "bool",
			"datetime": "date", "data": "date", "txt": "text", "uri": "url", "jsno": "json",
		} {
			r.refuses("slug,v:"+suffix+"\n", `row 1, column "v:`+suffix+`": there is no type`, "write :"+meant)
		}
		r.sync("slug,og:type,title:de,at 10:30\nx,1,2,3", `POST /links {"at 10:30":"3","og:type":"1","slug":"x","title:de":"2"}`)
	})
}

func TestACellIsReadAsItsTypeOrRefused(t *testing.T) {
	const notDate, slashes, errorValue = "it is not a date", "the day or the month could come first", "a spreadsheet's error value"
	const dayZero = "the number 0 shown as a date"
	for header, cases := range map[string]map[string]string{
		"v:date": {
			"2027-01-31": `"2027-01-31"`, "20270131": `"2027-01-31"`, "2027/01/02": `"2027-01-02"`, "1.2.2027": `"2027-02-01"`, "31. 1. 2027": `"2027-01-31"`,
			"31.01.2027 9:30": `"2027-01-31T09:30:00"`, "2027-01-31 09:30:15": `"2027-01-31T09:30:15"`,
			"2027-01-31T09:30:00.000Z": `"2027-01-31T09:30:00.000Z"`, "2027-01-31T09:30+01:00": `"2027-01-31T09:30:00+01:00"`,
			"4 Mar 2027": `"2027-03-04"`, "4 march 2027 9:30": `"2027-03-04T09:30:00"`, "04-MAR-2027": `"2027-03-04"`, "March 4, 2027": `"2027-03-04"`,
			"Sept. 4, 2027": `"2027-09-04"`, "4-Mar-27": notDate, "Mar 2027": notDate, "30.12.1899": dayZero, "1899-12-31": dayZero,
			"01/02/2027": slashes, "01.02.27": notDate, "01-02-2027": notDate, "30.02.2027": notDate, "2027-01-31 25:00": notDate,
			"2027-01-31 9:30 PM": notDate, "########": errorValue,
		},
		"v:bool": {"Wahr": "true", "FALSCH": "false", "PRAVDA": "true", "NEPRAVDA": "false", "yes": "true", "0": "false", "2": "it is not true"},
		"v:json": {"FAŁSZ": "false", "yes": "it is not JSON"},
		"v": {
			"#DIV/0!": errorValue, " #NAME? ": errorValue, "#N/D": errorValue, "#DZIEL/0!": errorValue, "#NV": errorValue, "#WERT!": errorValue,
			"#NENÍ_K_DISPOZICI": errorValue, "#ODKAZ!": errorValue, "Err:502": errorValue, "Błąd:502": errorValue,
			"#SALE!": `"#SALE!"`, "#1": `"#1"`, "## Title": `"## Title"`, "5,90123E+12": "has shortened this number",
		},
		"v:number": {"1.23457E+11": "has shortened this number", "1.5E+12": "1500000000000", "#NUM!": errorValue},
		"v:text":   {"#N/A": `"#N/A"`, "5.90123E+12": `"5.90123E+12"`},
	} {
		for cell, want := range cases {
			withRig(t, header+" "+cell, func(r *rig) { r.gives("slug;"+header+"\nx;"+cell, want) })
		}
	}
}

func TestTheKindOfLineEndIsNoChange(t *testing.T) {
	withRig(t, "CRLF", func(r *rig) {
		r.seed(r.links, `{"id":1,"slug":"a","v":"1\r\n2","j":["1\n2"]}`)
		r.sync("slug,v,j:json\r\na,\"1\r\n2\",\"[\"\"1\\r\\n2\"\"]\"")
		r.sync("slug,v\na,\"1\n\n2\"", `PATCH /links/1 {"v":"1\n\n2"}`)
	})
}
