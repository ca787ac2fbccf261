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
		"slug,n|a,1|b,2|Total:,3":               total,
		"slug,n|a,1|Celkem,1":                   total,
		"slug,n|a,10|b,20|Somme,30":             total,
		"slug,n|A,10|B,20|Итого,30":             total,
		"slug,n|A,10|B,20|Total 2027,30":        total,
		"slug,title,n|a,A,$1|b,B,$2|Summe,,$3":  total,
		"slug,t,n|a,A,1|b,B,2|Total,-,3":        total,
		"slug,t,n|a,A,1|b,B,2|Total,2items,3":   total,
		"slug,t,n|a,A,1|b,B,2|Total,,7":         total,
		"slug;n|a;1,00zł|b;2,50zł|Razem;3,50zł": total,
		"slug,n|a,1|b,2|Subtotal,3|c,4":         total,
		"slug,n|a,1|b,2|Total,3|Checked,2027":   total,

		"slug,name,n|basic,Basic,10|pro,Pro,20|bundle,,30": either,
		"slug,title,n|a,A,9.5|b,B,3|All,,12.5":             either,
		"slug;title;n|a;A;0,1|b;B;0,2|Wszystko;;0,30":      either,
		"slug,n|a,10|b,20|Kokku,30":                        either,
		"slug,n|a,10|b,20|c,45|kokku,75":                   either,

		"slug,n|shop,10|blog,5|Prepared by the office,": note,

		"slug,title,n|Razem,,12.5|a,A,9.5|b,B,3":               record,
		"slug,name,n|bundle,,30|basic,Basic,10|pro,Pro,20":     record,
		"slug,name,n|basic,Basic,10|pro,Pro,20|bundle,Both,30": record,
		"slug,title,n|a,A,9.5|Razem,,12.5|b,B,3":               record,
		"slug,n|a,1|b,2|c,3":                                   record,
		"slug,n|A,1|B,2|C,3":                                   record,
		"slug,n|p1,1|p2,2|p3,3|p4,6":                           record,
		"slug,title,n|a,A,1|b,B,2|c,C,3":                       record,
		"slug,title,n|a,A,1|b,B,2|c,,4":                        record,
		"slug,title,n|a,A,0|b,B,0|c,,0":                        record,
		"slug,title,n|a,A,5|b,,5":                              record,
		"slug,title,n|a,A,1|b,,2|c,,3":                         record,
		"slug,n|a,1|b,2|Total,7":                               record,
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
