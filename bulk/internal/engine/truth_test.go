package engine_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/testing/untidy"
)

// storing makes the server change one field of every record that has it.
func (r *rig) storing(field string, change func(string) any) {
	r.server.Store = func(record, _ untidy.Record) error {
		if value, ok := record[field]; ok {
			record[field] = change(fmt.Sprint(value))
		}
		return nil
	}
}

func TestSuccessIsTrue(t *testing.T) {
	scene(t, "false is stored as true", func(r *rig) {
		r.storing("visible", func(string) any { return true })
		const file = "slug,visible:bool\na,false\n"
		r.sync(file).is("1 failed").says("false was stored as true", "AcceptStored")
		r.sync(file).is("1 conflict").costs("GET")
		r.wantCheck(file, false)
		r.sync("slug,visible:bool\na,true\n").is("0 done")
	})
	for _, terse := range []bool{false, true} {
		scene(t, fmt.Sprint("a title is cut, terse: ", terse), func(r *rig) {
			r.server.Terse = terse
			r.storing("title", func(text string) any { return text[:min(10, len(text))] })
			r.sync("slug,title\na,Short\n").is("1 done")
			const file = "slug,title\na,A very long title\n"
			r.sync(file).is("1 failed")
			r.sync(file).is("1 conflict").costs("GET")
			r.wantCheck(file, false)
			r.opts.AcceptStored = []string{"title"}
			r.sync(file).is("0 done").costs("GET")
			r.opts.AcceptStored = nil
			r.wantCheck(file, true)
		})
	}
	scene(t, "an update that leaves the old value", func(r *rig) {
		r.storing("title", func(text string) any { return strings.ToLower(text) })
		r.sync("slug,title\na,Shop\n").is("1 done").says("stored in another form")
		r.sync("slug,title\na,SHOP\n").is("1 failed").says(`kept "shop"`)
		r.sync("slug,title\na,Store\n").is("1 done")
	})
	scene(t, "a server that rounds", func(r *rig) {
		r.storing("price", func(string) any { return 10 })
		r.opts.AcceptStored = []string{"price"}
		r.sync("slug,price:number\na,9.99\n").is("1 done")
		r.sync("slug,price:number\na,10.01\n").is("1 done")
		r.wantCheck("slug,price:number\na,10.01\n", true)
	})
	for _, merges := range []bool{false, true} {
		scene(t, fmt.Sprint("a removed key, merging: ", merges), func(r *rig) {
			r.server.MergesObjects = merges
			const with, without = `{"slug":"a","labels":{"team":"web","promo":"spring"}}`, `{"slug":"a","labels":{"team":"web"}}`
			r.sync(with).is("1 done")
			r.sync(without).is("1 done")
			r.has(without)
			r.sync(with).is("1 done")
			r.undo().is("1 done")
			r.has(without)
		})
	}
	scene(t, "a removed key that will not go", func(r *rig) {
		r.sync(`{"slug":"a","labels":{"team":"web","promo":"spring"}}`).is("1 done")
		r.server.Store = func(record, old untidy.Record) error { record["labels"] = old["labels"]; return nil }
		const file = `{"slug":"a","labels":{"team":"web"}}`
		r.sync(file).is("1 failed").says("labels.promo")
		r.sync(file).is("1 conflict").costs("GET")
	})
	scene(t, "an emptied cell", func(r *rig) {
		r.sync("slug,title,note\na,A,\nb,B,x\n").is("2 done")
		r.colleague("r1", `{"note":"theirs"}`)
		const file = "slug,title,note\na,,\nb,B,x\n"
		r.wantCheck(file, false)
		r.sync(file).is("1 done")
		r.sync("slug,title\na,\nb,B\n").is("0 done")
		r.has(`{"slug":"a","title":null,"note":"theirs"}`, `{"slug":"b","title":"B","note":"x"}`)
	})
	scene(t, "fields that omitempty leaves out", func(r *rig) {
		type product struct {
			Slug  string                `json:"slug"`
			Sale  *int                  `json:"sale,omitempty"`
			Stock int                   `json:"stock,omitempty"`
			Note  harborkit.Opt[string] `json:"note,omitzero"`
		}
		reconcile(r, []product{{"a", new(790), 5, harborkit.Set("x")}}).is("1 done")
		reconcile(r, []product{{Slug: "a"}}).is("1 done")
		r.has(`{"slug":"a","sale":null,"stock":0,"note":"x"}`)
		reconcile(r, []product{{Slug: "a"}}).is("0 done")
		reconcile(r, []product{{Slug: "a", Stock: 2}}).is("1 done")
	})
	scene(t, "the last row of a page moves to another", func(r *rig) {
		r.opts.Path = "/demo/{page}/links"
		r.sync("page,slug\nhome,a\nmy shop,b\n").is("2 done")
		const moved = "page,slug\nhome,a\nhome,b\n"
		r.sync(moved).is("1 done")
		r.wantCheck(moved, false)
		r.sync(moved, deleting).is("1 done")
		r.hasAt("/demo/my shop/links")
		r.hasAt("/demo/home/links", `{"slug":"a"}`, `{"slug":"b"}`)
		r.undo().is("1 done")
		r.hasAt("/demo/my shop/links", `{"slug":"b"}`)
	})
	scene(t, "rows that shift each other", func(r *rig) {
		r.opts.Workers = 1
		r.sync("slug,position:number\na,1\nb,2\n").is("2 done")
		r.server.AfterWrite = func(_, record untidy.Record) {
			if record["slug"] == "b" {
				r.server.Edit("r1", `{"position":3}`)
			}
		}
		const file = "slug,position:number\na,2\nb,1\n"
		r.sync(file).is("1 done, 1 failed").says("moved to 3")
		r.sync(file).is("1 conflict").costs("GET")
		r.sync(file, forcing).is("1 done")
		r.wantCheck(file, true)
	})
	scene(t, "a field that the listing leaves out", func(r *rig) {
		r.server.Unlisted = []string{"body"}
		const file = "slug,body\na,one\nb,two\n"
		r.sync(file).is("2 done")
		r.sync(file).is("0 done").costs("GET")
		r.wantCheck(file, true)
		r.colleague("r1", `{"body":"theirs"}`)
		r.wantCheck(file, false)
		r.sync("slug,body\na,mine\nb,mine\n").is("1 done, 1 conflict")
		r.sync("slug,body\n", deleting).is("1 done, 1 conflict")
	})
	scene(t, "a listing that lags behind the last sync", func(r *rig) {
		r.seedNumbered(200)
		r.server.Lag = 3 * time.Second
		r.sync(r.edited(numbered(200, "old"), "old", "new")).is("1 done")
		r.sync(numbered(200, "old")).is("1 done")
	})
	scene(t, "a copied row's counters", func(r *rig) {
		r.server.Store = func(untidy.Record, untidy.Record) error { return errors.New("clicks is read-only") }
		r.sync("slug,title,clicks,created_at\na,A,3,2026-01-01T00:00:00Z\n").is("1 failed").says("Ignore clicks Ignore created_at")
		r.sync("slug,discount,likeCount,page_views\na,5,1,1\n").is("1 failed").says("with Ignore likeCount Ignore page_views")
	})
	scene(t, "CR LF in a cell is no edit", func(r *rig) {
		r.seed(`{"slug":"a","text":"one\r\ntwo"}`)
		r.sync("slug,text\r\na,\"one\r\ntwo\"\r\n").is("0 done")
		r.export()
		r.sync("slug,text\r\na,\"one\r\ntwo\"\r\n").is("0 done")
	})
}

func TestObjectsMergeKeyByKey(t *testing.T) {
	type variant struct {
		SKU   string `json:"sku"`
		Stock int    `json:"stock"`
	}
	type theme struct {
		Colour string `json:"colour"`
	}
	type product struct {
		Slug     string    `json:"slug"`
		Theme    theme     `json:"theme"`
		Variants []variant `json:"variants"`
	}
	const stored = `{"slug":"a","theme":{"colour":"%s","font":"serif"},"variants":[{"sku":"s","stock":%d,"photo":"%s"},{"sku":"m","stock":1,"photo":"M"}]}`
	for _, method := range []string{"PATCH", "PUT"} {
		scene(t, "a struct that lacks fields, by "+method, func(r *rig) {
			r.opts.UpdateMethod = method
			r.seed(fmt.Sprintf(stored, "red", 5, "S"))
			reconcile(r, []product{{"a", theme{"red"}, []variant{{"s", 5}, {"m", 1}}}}).is("0 done")
			r.server.Put("r1", untidy.Parse(`{"id":"r1",`+fmt.Sprintf(stored, "red", 5, "theirs")[1:]))
			for range 2 {
				reconcile(r, []product{{"a", theme{"blue"}, []variant{{"s", 4}, {"m", 1}}}})
			}
			r.has(fmt.Sprintf(stored, "blue", 4, "theirs"))
			reconcile(r, []product{{"a", theme{"blue"}, []variant{{"s", 3}, {"m", 0}}}}).is("1 conflict").says("variants[0].photo")
		})
	}
	scene(t, "edits to two keys", func(r *rig) {
		r.sync(`{"slug":"a","theme":{"colour":"red","font":"serif"}}`).is("1 done")
		r.colleague("r1", `{"theme":{"font":"sans","size":3}}`)
		const file = `{"slug":"a","theme":{"colour":"blue","font":"serif"}}`
		r.sync(file).is("1 done").says(`theme.colour: "red" -> "blue"`)
		r.has(`{"slug":"a","theme":{"colour":"blue","font":"sans","size":3}}`)
		r.sync(r.edited(file, "serif", "mono")).is("1 conflict")
	})
	scene(t, "dotted columns", func(r *rig) {
		r.seed(`{"slug":"a","style":{"color":"red","size":3,"font":"serif"}}`)
		r.sync("slug,style.color,style.size\na,red,3\n").is("0 done")
		r.sync("slug,style.color,style.size\na,,4\n").is("1 done")
		r.sync("slug,style.color\na,\n").is("0 done")
		r.has(`{"slug":"a","style":{"color":null,"size":4,"font":"serif"}}`)
	})
}

func TestAMaskIsNotSentBackAsTheSecret(t *testing.T) {
	scene(t, "by a PUT", func(r *rig) {
		r.opts.UpdateMethod = "PUT"
		r.seed(`{"slug":"a","title":"A","password":"********"}`, `{"slug":"b","title":"B","stars":"*****"}`)
		r.sync("slug,title\na,A\nb,B\n").is("0 done")
		r.sync("slug,title\na,A2\nb,B2\n").is("1 done, 1 conflict").says(`"password"`, "Omit")
		r.opts.Omit = []string{"password"}
		r.sync("slug,title\na,A2\nb,B2\n").is("1 done")
		r.has(`{"slug":"a","title":"A2"}`, `{"slug":"b","title":"B2","stars":"*****"}`)
	})
	scene(t, "inside an object", func(r *rig) {
		r.seed(`{"slug":"a","login":{"user":"x","api_key":"sk_****abcd"}}`)
		r.sync("slug,login.user\na,x\n").is("0 done")
		r.sync("slug,login.user\na,y\n").is("1 conflict").says(`"login.api_key"`)
		r.sync("slug,login.user\na,y\n", forcing).is("1 done")
	})
	scene(t, "by the undo of a delete", func(r *rig) {
		r.seed(`{"slug":"a"}`, `{"slug":"b","password":"********"}`)
		r.sync("slug\na\nb\n").is("0 done")
		r.sync("slug\na\n", deleting).is("1 done")
		r.undo().is("1 done, 1 conflict").says(`"password"`)
		r.has(`{"slug":"a"}`, `{"slug":"b"}`)
	})
}

func TestATimeThatIsSetToZeroIsCleared(t *testing.T) {
	type offer struct {
		Slug string    `json:"slug"`
		Ends time.Time `json:"ends,omitzero"`
	}
	scene(t, "with null", func(r *rig) {
		reconcile(r, []offer{{"a", time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}}).is("1 done")
		reconcile(r, []offer{{Slug: "a"}}).is("1 done")
		reconcile(r, []offer{{Slug: "a"}}).is("0 done")
		r.has(`{"slug":"a","ends":null}`)
	})
}

func TestAWriteOnlyValueIsSentOnceAndNeverShown(t *testing.T) {
	const file = "slug,Password,title\na,hunter2,A\n"
	masked := func(r *rig) (sent *[]string) {
		sent = new([]string)
		r.storing("Password", func(text string) any {
			*sent = append(*sent, text)
			return "********"
		})
		return sent
	}
	dropPassword := func(record, _ untidy.Record) error {
		delete(record, "Password")
		return nil
	}
	scene(t, "named", func(r *rig) {
		sent := masked(r)
		r.opts.WriteOnly, r.opts.UpdateMethod = []string{"password"}, "PUT"
		r.sync(file).is("1 done").hides("hunter")
		r.sync(file).is("0 done")
		r.wantCheck(file, true)
		r.sync(r.edited(file, "hunter2", "hunter3")).is("1 done").hides("hunter")
		r.sync(r.edited(file, "hunter2,A", "hunter3,B")).is("1 done").hides("hunter")
		r.wantNoPasswordStored()
		if fmt.Sprint(*sent) != "[hunter2 hunter3 hunter3]" {
			r.Errorf("it sent %v", *sent)
		}
		r.server.Store = func(record, _ untidy.Record) error { return fmt.Errorf("%v is too weak", record["Password"]) }
		r.sync(file).is("1 failed").says("too weak").hides("hunter")
		r.sync(r.edited(file, "hunter2,A", "hunter3,C")).is("1 failed").says("too weak").hides("hunter") // A PUT carries it unchanged.
	})
	scene(t, "not named", func(r *rig) {
		sent := masked(r)
		r.sync(file).is("1 failed").says("WriteOnly").hides("hunter")
		r.sync(file).is("1 conflict").says("WriteOnly").hides("hunter")
		r.wantNoPasswordStored()
		second := r.edited(file, "hunter2", "hunter3")
		r.sync(second).is("1 failed").says("WriteOnly").hides("hunter")
		r.wantNoPasswordStored()
		r.opts.WriteOnly = []string{"Password"}
		r.sync(second).is("0 done")
		if fmt.Sprint(*sent) != "[hunter2 hunter3]" {
			r.Errorf("it sent %v", *sent)
		}
	})
	scene(t, "not named, and never given back", func(r *rig) {
		r.server.Store = dropPassword
		r.sync(file).is("1 failed").says("WriteOnly")
		r.sync(file).is("1 conflict").says("WriteOnly")
		r.undo().is("1 done")
		r.wantNoPasswordStored()
	})
	scene(t, "not named, in a record that is deleted at once", func(r *rig) {
		r.server.Store = dropPassword
		r.server.BeforeRequest = func(*http.Request) {
			if r.server.Get("r1") != nil {
				r.server.Put("r1", nil)
			}
		}
		r.sync(file).is("1 failed")
		r.wantNoPasswordStored()
	})
	scene(t, "not named, and refused", func(r *rig) {
		r.server.Store = func(_, _ untidy.Record) error { return errors.New("too weak") }
		r.sync(file).is("1 failed")
		r.wantNoPasswordStored()
	})
	scene(t, "not named, in a run that is killed", func(r *rig) {
		masked(r)
		r.syncAndDie(file)
		r.sync(file).is("1 conflict").says("WriteOnly").hides("hunter")
		r.wantNoPasswordStored()
		r.opts.WriteOnly = []string{"Password"}
		r.sync(file).is("0 done")
		r.wantCount(1)
	})
	for _, isKilled := range []bool{false, true} {
		scene(t, fmt.Sprint("a field that the server shows is an ordinary one; killed: ", isKilled), func(r *rig) {
			r.sync("slug,Password,title\na,,A\n").is("1 done")
			if isKilled {
				r.syncAndDie(file)
				r.sync(file).is("0 done")
			} else {
				r.sync(file).is("1 done")
			}
			r.undo().is("1 done").hides("write-only")
			r.has(`{"slug":"a","Password":null,"title":"A"}`)
		})
	}
	habits := map[string]func(*rig){
		"respells": func(r *rig) {
			r.server.Store = func(record, _ untidy.Record) error {
				if text, ok := record["Password"].(string); ok {
					record["Password"] = strings.ToUpper(text)
				}
				return nil
			}
		},
		"shows only by id": func(r *rig) { r.server.Unlisted = []string{"Password"} },
	}
	for name, habit := range habits {
		for _, isKilled := range []bool{false, true} {
			scene(t, fmt.Sprint("so is one that it ", name, "; killed: ", isKilled), func(r *rig) {
				habit(r)
				r.sync("slug,Password,title\na,,A\n").is("1 done")
				if isKilled {
					r.syncAndDie(file)
					r.sync(file).is("0 done")
				} else {
					r.sync(file).is("1 done")
				}
				r.undo().is("1 done")
				r.has(`{"slug":"a","Password":null,"title":"A"}`)
				r.sync(file).is("1 done")
			})
		}
		scene(t, "a killed create of one that it "+name, func(r *rig) {
			const newRow = "slug,Password\nb,hunter2\n"
			habit(r)
			r.syncAndDie(newRow)
			r.sync(newRow).is("0 done")
			r.undo().is("1 done")
		})
	}
	scene(t, "not named, but accepted as it is stored", func(r *rig) {
		sent := masked(r)
		r.opts.AcceptStored = []string{"Password"}
		r.sync(file).is("1 done")
		r.sync(file).is("0 done")
		r.wantCheck(file, true)
		r.wantNoPasswordStored()
		r.sync(r.edited(file, "hunter2", "hunter3")).is("1 done")
		r.sync(r.edited(file, "hunter2,A", "hunter3,B")).is("1 done")
		r.wantNoPasswordStored()
		if fmt.Sprint(*sent) != "[hunter2 hunter3 ********]" {
			r.Errorf("the server stored %v", *sent)
		}
	})
	scene(t, "not named, and accepted after it has failed", func(r *rig) {
		masked(r)
		r.sync(file).is("1 failed")
		r.opts.AcceptStored = []string{"Password"}
		r.sync(file).is("0 done")
		r.sync(file).is("0 done")
		r.wantNoPasswordStored()
	})
	scene(t, "not named, cleared, and then named and set again", func(r *rig) {
		masked(r)
		r.sync(file).is("1 failed")
		r.sync(r.edited(file, "hunter2", "")).costs("GET PATCH GET")
		r.opts.WriteOnly = []string{"Password"}
		r.sync(file).is("1 done")
	})
	scene(t, "not named, and shown only in the write's response", func(r *rig) {
		r.server.BeforeRequest = func(*http.Request) {
			if len(r.server.Records(links)) > 0 {
				r.server.Edit("r1", `{"Password":"********"}`)
			}
		}
		r.sync(file).is("1 failed").says("WriteOnly")
		r.wantNoPasswordStored()
	})
	scene(t, "not named, and sent to a record that is then deleted", func(r *rig) {
		r.sync("slug,Password,title\na,,A\n").is("1 done")
		r.server.Terse = true
		r.server.BeforeRequest = func(*http.Request) {
			if records := r.server.Records(links); len(records) > 0 && records[0]["Password"] != nil {
				r.server.Put("r1", nil)
			}
		}
		r.sync(file).is("1 failed").says("deleted")
		r.wantNoPasswordStored()
	})
	scene(t, "an undo cannot put it back, and says so", func(r *rig) {
		r.opts.WriteOnly = []string{"Password"}
		r.sync(file).is("1 done")
		r.sync("slug,Password,title\na,hunter3,B\nb,,B\n").is("2 done")
		r.undo().is("2 done, 1 conflict").says(`"Password"`).hides("hunter")
		r.has(`{"slug":"a","Password":"hunter3","title":"A"}`)
		r.undo().is("0 done")
	})
	scene(t, "not named, and given back", func(r *rig) {
		r.storing("Password", func(text string) any { return text[:len("hunter")] })
		r.sync(file).is("1 failed").hides("hunter")
		r.sync(r.edited(file, "hunter2", "hunter3")).is("1 failed").hides("hunter")
	})
	scene(t, "misspelt", func(r *rig) {
		r.opts.WriteOnly = []string{"pasword"}
		r.sync(file).fails(bulk.ErrInvalid).costs("")
		reconcile(r, []link{{Slug: "a"}}).fails(bulk.ErrInvalid).costs("")
		reconcile(r, []map[string]string{{"slug": "a", "Pasword": "hunter2"}}).fails(bulk.ErrInvalid).costs("")
	})
}
