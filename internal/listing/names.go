package listing

import (
	"slices"
	"strings"
)

// Assumption: the vendor documents no paging, so a name means what it does in most APIs.
const (
	// neutralWords may stand in any sign.
	neutralWords = "x wp ms odata hydra meta paging pagination list the of all is has have available exist " +
		"item result record row entry entries element object resource document hit match matches matching found data value "
	// positionWords may stand in the name of a position.
	positionWords = "link url uri href path cursor token marker key id page pageno pageinfo offset start index skip " +
		"from after since max min batch set number num str param query next more "
)

var (
	moreName = about("more hasnext hasadditional", positionWords+"can load in collection")
	// cutName says that there is more, but its denial does not say that a listing has ended.
	cutName    = about("truncated incomplete remainingcount remainingitem remainingitems itemsremaining remainingresults remainingpages", "count")
	lastName   = about("last final end eof done nomore", "page stream reached")
	nextName   = about("next continue continuation resumption", positionWords+"starting before stream position range sequence state chunk")
	cursorName = about("cursor marker bookmark after scrollid pagetoken pagingtoken paginationtoken pagekey paginationkey lastevaluatedkey", "page end last token id mark")
	pageName   = about("page", "current number num no index")
	pagesName  = about("pages pagecount pagetotal totalpage maxpage", "total count number num nb max")
	totalName  = about("total count numitems numresults numrecords numrows numfound nbhits numberofitems numberofresults numberofrecords", "total count number num size filtered overall grand full estimated docs")

	// linkName is that of a field whose text may be a relative link, which a token's is not.
	linkName = about("next more", "link url uri href path page")
	// budgetName is that of an object whose counts are of requests.
	budgetName = about("ratelimit quota", "info status")
	// envelope is the name of an object that is about the listing itself.
	envelope = about("", positionWords+"info response nav navigation view")
)

var ideas = slices.Concat(moreName.ideas, cutName.ideas, lastName.ideas, nextName.ideas, cursorName.ideas, pageName.ideas, totalName.ideas)

// hasIdea quickly rules out most of the folded names that are no sign.
func hasIdea(name string) bool {
	return slices.ContainsFunc(ideas, func(idea string) bool { return strings.Contains(name, idea) })
}

// A pattern matches a folded name that is made of paging words only, of which one
// carries an idea. So "hasNextPage" is a sign, and "total_clicks" and "next_invoice" are not.
type pattern struct{ ideas, others []string }

// about returns the pattern of names with one of ideas, if there are any. Their
// other words are neutral or among others, and may be plural.
func about(ideas, others string) pattern {
	return pattern{strings.Fields(ideas), strings.Fields(neutralWords + others)}
}

func (p pattern) matches(name string) bool {
	const longest = 48 // It bounds the search.
	return len(name) <= longest && p.spells(name, len(p.ideas) == 0)
}

func (p pattern) spells(name string, found bool) bool {
	if name == "" {
		return found
	}
	for _, word := range p.ideas {
		if rest, ok := strings.CutPrefix(name, word); ok && p.spells(rest, true) {
			return true
		}
	}
	for _, word := range p.others {
		if rest, ok := strings.CutPrefix(name, word); ok && (p.spells(rest, found) || strings.HasPrefix(rest, "s") && p.spells(rest[1:], found)) {
			return true
		}
	}
	return false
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
