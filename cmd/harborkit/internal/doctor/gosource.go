package doctor

import (
	"encoding/json"
	"fmt"
	"go/format"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// goSource returns Go for a listing: its routes, and a struct that fits its items if they
// are objects. It shows the names of fields, and no value.
func goSource(routes string, items []json.RawMessage, idField string) string {
	var records observed
	for _, item := range items {
		records.add(item, 0)
	}
	g := generator{typeNames: nameSet{}, stdImports: map[string]bool{}}
	if records.kinds == objectKind {
		g.declareStruct("Record", &records, idField)
		g.structs[0] = fmt.Sprintf("// Record fits the %s that doctor read. Others may have more fields, or fractions where these had none.\n%s",
			plural(len(items), "record"), g.structs[0])
	}

	var source strings.Builder
	source.WriteString("import (\n")
	for path := range g.stdImports { // Formatting sorts them.
		fmt.Fprintf(&source, "%q\n", path)
	}
	fmt.Fprintf(&source, "\n%q\n)\n\n", "github.com/harborkit/harborkit")
	fmt.Fprintf(&source, "var recordRoutes = %s\n", routes)
	for _, declaration := range g.structs {
		source.WriteString("\n" + declaration)
	}

	const clause = "package p\n\n" // Only a whole file has its imports sorted.
	formatted, err := format.Source([]byte(clause + source.String()))
	if err != nil {
		return source.String() // The compiler will say more than an error here could.
	}
	return strings.TrimPrefix(string(formatted), clause)
}

// A generator writes Go types for observed values.
type generator struct {
	structs    []string // declarations, each before those that it uses
	typeNames  nameSet
	stdImports map[string]bool
}

// declareStruct declares a struct for o's objects, and returns its name, which is made from name.
func (g *generator) declareStruct(name string, o *observed, idField string) string {
	name = g.typeNames.claim(name)
	place := len(g.structs)
	g.structs = append(g.structs, "")

	var body strings.Builder
	fieldNames := nameSet{}
	for _, key := range o.keys {
		if !fitsTag.MatchString(key) {
			fmt.Fprintf(&body, "// The field %+q is left out, as it cannot be named in a tag.\n", key)
			continue
		}
		field := o.fields[key]
		goName := fieldNames.claim(exportedName(key))
		optional := field.nulls > 0 || field.count < o.objects
		typ := g.typeOf(name+goName, field, optional)
		tag := key
		switch {
		case optional, key == idField, field.kinds == timeKind: // A create must not send an empty id or time.
			tag += ",omitzero"
		case key == "-": // Alone, that would hide the field.
			tag += ","
		}
		fmt.Fprintf(&body, "%s %s `json:%q`\n", goName, typ, tag)
	}
	g.structs[place] = fmt.Sprintf("type %s struct {\n%s}\n", name, &body)
	return name
}

// fitsTag matches the names that encoding/json accepts in a tag.
var fitsTag = regexp.MustCompile(`^[\pL\p{Nd}!#$%&()*+\-./:;<=>?@\[\]^_{|}~ ]+$`)

// typeOf returns a Go type that holds each of o's values. A struct that it needs is named after name.
func (g *generator) typeOf(name string, o *observed, optional bool) string {
	if optional {
		return "harborkit.Opt[" + g.typeOf(name, o, false) + "]"
	}
	switch {
	case o.only(boolKind):
		return "bool"
	case o.only(timeKind):
		g.stdImports["time"] = true
		return "time.Time"
	case o.only(timeKind | stringKind):
		return "string"
	case o.only(smallIntKind | largeIntKind):
		return "int64"
	case o.only(smallIntKind | floatKind):
		return "float64"
	case o.only(smallIntKind | largeIntKind | floatKind | longNumberKind):
		g.stdImports["encoding/json"] = true
		return "json.Number"
	case o.only(listKind):
		return "[]" + g.typeOf(name+"Item", o.elements, o.elements.nulls > 0)
	case o.only(objectKind) && o.isMap():
		return "map[string]" + g.typeOf(name+"Value", o.elements, o.elements.nulls > 0)
	case o.only(objectKind):
		return g.declareStruct(name, o, "")
	}
	g.stdImports["encoding/json"] = true
	return "json.RawMessage" // Its values were of several kinds, or none was seen.
}

var (
	// A word is a run of letters and digits, which ends where camel case starts a new one.
	word        = regexp.MustCompile(`\p{Lu}+[\p{Ll}\p{Nd}]*|[\p{Ll}\p{Lt}\p{Lm}\p{Lo}\p{Nd}]+`)
	initialisms = []string{"API", "HTML", "HTTP", "ID", "IP", "JSON", "URI", "URL", "UTM", "UUID"}
)

// exportedName returns the Go name of a JSON field: ImageURL for "image_url" or "imageUrl".
func exportedName(key string) string {
	var name []rune
	for _, w := range word.FindAllString(key, -1) {
		if slices.Contains(initialisms, strings.ToUpper(w)) {
			w = strings.ToUpper(w)
		}
		letters := []rune(w)
		letters[0] = unicode.ToUpper(letters[0])
		name = append(name, letters...)
	}
	if len(name) == 0 || !unicode.IsUpper(name[0]) { // A digit, or a script with no capitals.
		return "X" + string(name)
	}
	return string(name)
}

// A nameSet holds the Go names that are in use in one scope.
type nameSet map[string]bool

// claim returns name, with a number added if it is in use.
func (s nameSet) claim(name string) string {
	free := name
	for n := 2; s[free]; n++ {
		free = name + strconv.Itoa(n)
	}
	s[free] = true
	return free
}
