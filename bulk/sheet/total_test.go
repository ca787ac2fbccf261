package sheet_test

import (
	"strings"
	"testing"
)

func TestATotalIsRefusedAndARecordIsNot(t *testing.T) {
	const (
		record = ""
		total  = "looks like a total"
		either = "could be a record or a total"
		note   = "could be a record or a note"
	)
	for file, want := range map[string]string{
		"slug,n|a,1|b,2|Total:,3":                total,
		"slug,n|a,1|Celkem,1":                    total,
		"slug,n|a,10|b,20|Somme,30":              total,
		"slug,n|A,10|B,20|Итого,30":              total,
		"slug,n|A,10|B,20|Total 2027,30":         total,
		"slug,title,n|a,A,$1|b,B,$2|Summe,,$3":   total,
		"slug,t,n|a,A,1|b,B,2|Total,-,3":         total,
		"slug,t,n|a,A,1|b,B,2|Total,2items,3":    total,
		"slug,t,n|a,A,1|b,B,2|Total,,7":          total,
		"slug;n|a;1,00zł|b;2,50zł|Razem;3,50zł":  total,
		"slug,n|a,1|b,2|Subtotal,3|c,4":          total,
		"slug,n|a,1|b,2|Total,3|Checked,2027":    total,
		"slug,n|a,0.33|b,0.33|c,0.33|Total,1.00": total,
		"slug,n|a,10|b,5|合計,15":                  total,

		"slug,name,n|basic,Basic,10|pro,Pro,20|bundle,,30": either,
		"slug,title,n|a,A,9.5|b,B,3|All,,12.5":             either,
		"slug;title;n|a;A;0,1|b;B;0,2|Wszystko;;0,30":      either,
		"slug,title,n|a,A,1|b,B,2|All,,3":                  either,
		"slug,n|shop,10|blog,5|Total,16":                   either,
		"slug,n|Shop,10|Blog,5|TOTAL:,16":                  either,
		"slug,n|shop,10|blog,5|Grand total,16":             either,
		"slug,n|shop,10|blog,5|合計,16":                      either,
		"slug,n|a,10|b,20|Kokku,30":                        either,
		"slug,n|a,10|b,20|c,45|kokku,75":                   either,

		"slug,n|shop,10|blog,5|Prepared by the office,":      note,
		"slug,n|Our shop,10|blog,5||Prepared by the office,": note,

		"slug,title,n|Razem,,12.5|a,A,9.5|b,B,3":               record,
		"slug,name,n|bundle,,30|basic,Basic,10|pro,Pro,20":     record,
		"slug,name,n|basic,Basic,10|pro,Pro,20|bundle,Both,30": record,
		"slug,title,n|a,A,9.5|Razem,,12.5|b,B,3":               record,
		"slug,rank|home,0|shop,1|blog,2|about,3":               record,
		"slug,rank|shop,1|blog,2|FAQ,3":                        record,
		"slug,title,rank|a,A,1|b,B,2|c,,3":                     record,
		"slug,on|shop,0|blog,1|news,0|about,1":                 record,
		"slug,n|Alien,101|Total Recall,100":                    record,
		"slug,n|a,1|b,2|c,3":                                   record,
		"slug,n|A,1|B,2|C,3":                                   record,
		"slug,n|p1,1|p2,2|p3,3|p4,6":                           record,
		"slug,title,n|a,A,1|b,B,2|c,C,3":                       record,
		"slug,title,n|a,A,1|b,B,2|c,,4":                        record,
		"slug,title,n|a,A,0|b,B,0|c,,0":                        record,
		"slug,title,n|a,A,5|b,,5":                              record,
		"slug,title,n|a,A,1|b,,2|c,,3":                         record,
		"slug,n|shop,1|blog,2|sum,7":                           record,
		"slug,n|a,1|b,2|c,":                                    record,
		"slug,n|Our shop,1|blog,2|Our jobs,":                   record,
		"slug|shop|blog|our jobs":                              record,
		"id,slug,title|1,a,A|2,b,B|3,c,":                       record,
		"slug,title,n|a,A,1|b,B,2|total,TotalEnergy,3":         record,
	} {
		withRig(t, file, func(r *rig) {
			r.opts.Overwrite = true
			file := strings.ReplaceAll(file, "|", "\n")
			if want != record {
				r.refuses(file, want, "move it to the top")
			} else if plan := r.plan(file); plan.Requests != strings.Count(file, "\n") {
				r.Error(plan)
			}
		})
	}
}

func TestEveryRowOfAFooterIsNamed(t *testing.T) {
	withRig(t, "a note under a total", func(r *rig) {
		r.refuses("slug,n\nshop,10\nblog,5\nTotal,15\nPrepared by the office,\nDraft,",
			`row 4, column "slug": "Total" looks like a total`, `row 5, column "slug": "Prepared by the office" could be`, `row 6, column "slug": "Draft" could be`)
	})
	withRig(t, "subtotals", func(r *rig) {
		r.refuses("slug,n\na,1\nb,2\nSubtotal A,3\nc,4\nd,5\nSubtotal B,9\nTotal,12", `"Subtotal A" looks`, `"Subtotal B" looks`, `"Total" looks`)
	})
}

func TestARowThatCouldBeEitherIsARecordIfTheServerHasIt(t *testing.T) {
	withRig(t, "figures that come to add up", func(r *rig) {
		r.seed(r.links, `{"id":1,"slug":"basic","name":"Basic","n":10}`, `{"id":2,"slug":"pro","name":"Pro","n":20}`, `{"id":3,"slug":"bundle","n":25}`)
		r.sync("slug,name,n\nbasic,Basic,10\npro,Pro,20\nbundle,,30", `PATCH /links/3 {"n":30}`)
		r.refuses("slug,name,n\nbasic,Basic,10\npro,Pro,20\nAll,,30", "could be a record or a total")
	})
	withRig(t, "only a key", func(r *rig) {
		r.seed(r.links, `{"slug":"Paris","n":1}`, `{"slug":"Rome","n":2}`, `{"slug":"New York"}`)
		r.sync("slug,n\nParis,1\nRome,2\nNew York,")
	})
	withRig(t, "but not a plain total", func(r *rig) {
		r.seed(r.links, `{"slug":"Total","n":30}`)
		r.refuses("slug,n\na,10\nb,20\nTotal,30", "looks like a total")
	})
}
