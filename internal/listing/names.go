package listing

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A meaning is what a field outside the list, or a header, says about the listing.
type meaning int

const (
	noMeaning  meaning = iota
	otherTopic         // it holds counts of something else, and is not looked into
	hasMore            // "has_more": true
	isCut              // "truncated": true; false does not say that the listing has ended
	isLast             // "is_last": false
	nextPlace          // "next_cursor": "abc", or a link
	cursor             // "after": "abc", which the last response may have too
	pageCount          // "total_pages": 3
	itemCount          // "total": 45
	lastPage           // "last_page": 3
	pageNumber         // "page": 1
	pageSize           // "per_page": 20
)

// meanings is the table of signs. A field has the meaning of the first row that its name
// and its value both fit. A name fits if it has one of the row's key words, and otherwise
// only paging words. So "hasNextPage" is a sign, and "total_clicks" and "next_invoice" are not.
//
// Assumption: the vendor documents no paging, so a name means what it does in most APIs.
var meanings = []struct {
	meaning meaning
	fits    func(field) bool
	names   names
}{
	{otherTopic, field.isAnything, named("ratelimit quota plan subscription billing", "info status")},
	{hasMore, field.isAnything, named("more hasnext hasadditional", positionWords+"can load in collection")},
	{hasMore, field.isFlag, nextNames},
	{nextPlace, field.isAnything, nextNames},
	{isCut, field.isAnything, named("truncated incomplete remainingcount remainingitem remainingitems itemsremaining remainingresults remainingpages", "count")},
	{isLast, field.isFlag, lastNames},
	{cursor, field.isFilled, named("cursor marker bookmark after scrollid pagetoken pagingtoken paginationtoken pagekey paginationkey lastevaluatedkey", "page end last token id mark")},
	{cursor, field.isOffsetToken, named("offset", "")},
	{pageCount, field.isPageCount, named("pages pagecount pagetotal totalpage maxpage", "total count number num nb max")},
	{itemCount, field.isCount, named("total count numitems numresults numrecords numrows numfound nbhits numberofitems numberofresults numberofrecords", "total count number num size filtered overall grand full estimated docs")},
	{lastPage, field.isPageNumber, lastNames},
	{pageNumber, field.isCount, named("page", "current number num no index")},
	{pageSize, field.isCount, named("perpage pagesize pagelen limit maxresults", "page max")},
}

const (
	// pagingWords may stand in the name of any sign.
	pagingWords = "x wp ms odata hydra meta paging pagination list the of all is has have available exist " +
		"item result record row entry entries element object resource document hit match matches matching found data value "
	// positionWords may stand in the name of a position.
	positionWords = "link url uri href path cursor token marker key id page pageno pageinfo offset start index skip " +
		"from after since max min batch set number num str param query next more "
)

var (
	nextNames = named("next continue continuation resumption", positionWords+"starting before stream position range sequence state chunk")
	lastNames = named("last final end eof done nomore", "page stream reached")
	// linkNames are those of a field whose text may be a relative link, which a token's is not.
	linkNames = named("next more", "link url uri href path page")
	// envelopeNames are those of an object that is about the listing itself.
	envelopeNames = named("", positionWords+"info response nav navigation view")
)

// nestedNames gives the meaning of a field that takes it from the object that it is in.
var nestedNames = map[string]string{"pages.total": "totalpages", "pages.count": "totalpages", "total.value": "total"}

// meaningOf looks a field up in the table. The noun is the list's own name, which is a
// paging word too, as in "total_links".
func meaningOf(f field, noun string) meaning {
	key := f.key
	if name, ok := nestedNames[f.parent+"."+key]; ok && f.isCount() {
		key = name
	}
	withoutNoun := strings.Replace(key, noun, "item", 1)
	for _, row := range meanings {
		if (row.names.match(key) || row.names.match(withoutNoun)) && row.fits(f) {
			return row.meaning
		}
	}
	return noMeaning
}

// names is a set of names, as [fold] leaves them.
type names struct {
	keyWords []string
	pattern  func() *regexp.Regexp
}

// named returns the names that have one of the key words, if there are any, and otherwise
// only those, [pagingWords] and the other words. Any word but a key word may be plural.
func named(keyWords, otherWords string) names {
	anyOf := func(words string) string { return "(?:" + strings.Join(strings.Fields(words), "|") + ")" }
	key := anyOf(keyWords)
	other := anyOf(pagingWords+otherWords) + "s?"
	return names{strings.Fields(keyWords), sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("^(?:" + other + ")*" + key + "(?:" + key + "|" + other + ")*$")
	})}
}

func (n names) match(name string) bool {
	inName := func(word string) bool { return strings.Contains(name, word) }
	if len(n.keyWords) > 0 && !slices.ContainsFunc(n.keyWords, inName) { // That rules out most names quickly.
		return false
	}
	return n.pattern().MatchString(name)
}

// fold returns a name in lower case, without its punctuation.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("_-.:@$ ", r) {
			return -1
		}
		return r
	}, strings.ToLower(name))
}
