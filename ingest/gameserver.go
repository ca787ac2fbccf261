package ingest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
)

const (
	gameServerType = "game_server"
	maxPlayers     = 50
	maxPlayerName  = 32
)

// GameServer is the card of a game server. Limits are in characters, and an
// empty string is left out.
type GameServer struct {
	Name string // at most 80

	// Online is always sent. A card that has players and is not Online is refused,
	// unless it was read from JSON that says so.
	Online bool
	// PlayersOnline is always sent. If it is 0, the different names in Players
	// are counted instead, unless the 0 was read from JSON beside a list of
	// players. It may exceed PlayersMax.
	PlayersOnline int
	// PlayersMax is left out if it is 0.
	PlayersMax int
	// Players holds at most 50 different names of 32 characters. Repeats are dropped.
	Players []string

	Version     string // at most 40
	Map         string // at most 80
	Game        string // at most 60
	Address     string // at most 120
	Description string // at most 200

	ImageURL string // http or https, at most 512
	URL      string // http or https, at most 512
	CTA      string // the call to action, at most 40
	// JoinURL may have any scheme, as in steam://connect/host:port. It is known
	// only from the vendor's sample code, which gives no limit.
	JoinURL string

	// For a card that was read from JSON. In Go these zero values may be an oversight, but there they were written out.
	statedZero    bool // a PlayersOnline of 0 means nobody, whatever Players holds
	statedOffline bool // the server is offline, although it has players
}

// Fit returns a copy of g that is cut to the limits: the first 50 players, and
// the start of each name and text. The count of players stays that of the whole
// list. The address and the URLs would mislead if cut, so they are left as they
// are, and Send still refuses a bad one. Invalid UTF-8 in a name or text is
// replaced.
func (g GameServer) Fit() GameServer {
	g.textFields().fit()
	names := distinct(g.Players)
	g.PlayersOnline = g.count()
	for i, name := range names {
		names[i] = cut(name, maxPlayerName)
	}
	names = distinct(names) // Cut names may have become alike.
	g.Players = names[:min(len(names), maxPlayers)]
	return g
}

// MarshalJSON returns g in the vendor's format. It checks no limit.
func (g GameServer) MarshalJSON() ([]byte, error) { return encode(g.jsonFields()) }

// UnmarshalJSON reads a card as [ParseEvent] does, but "type" may be left out. Null does nothing.
func (g *GameServer) UnmarshalJSON(data []byte) error {
	return unmarshalCard(data, g, gameServerType, readGameServer)
}

// count is the number of players online.
func (g GameServer) count() int {
	if g.PlayersOnline != 0 || g.statedZero {
		return g.PlayersOnline
	}
	return len(distinct(g.Players))
}

func (g GameServer) hasPlayers() bool { return g.PlayersOnline > 0 || len(g.Players) > 0 }

func (g GameServer) fitted() State { return g.Fit() }

func (g *GameServer) textFields() textFields {
	return append(textFields{
		{"name", &g.Name, 80, prose},
		{"version", &g.Version, 40, prose},
		{"map", &g.Map, 80, prose},
		{"game", &g.Game, 60, prose},
		{"address", &g.Address, 120, exact},
		{"description", &g.Description, 200, prose},
		{"join_url", &g.JoinURL, unlimited, exact},
	}, linkFields(&g.ImageURL, &g.URL, &g.CTA)...)
}

func (g GameServer) check(p *problems) {
	g.textFields().check(p, "state.")
	if !g.Online && g.hasPlayers() && !g.statedOffline {
		p.add("state.online", "false, although the server has players: set Online, or leave the players out")
	}
	if g.PlayersOnline < 0 {
		p.add("state.players_online", "%d, below the limit of 0", g.PlayersOnline)
	}
	if g.PlayersMax < 0 {
		p.add("state.players_max", "%d, below the limit of 0", g.PlayersMax)
	}
	if n := len(distinct(g.Players)); n > maxPlayers {
		p.add("state.players", "%d names, over the limit of %d", n, maxPlayers)
	}
	for i, name := range g.Players {
		p.checkText(fmt.Sprintf("state.players[%d]", i), name, maxPlayerName)
	}
}

func (g GameServer) jsonFields() map[string]any {
	card := g.textFields().jsonFields(gameServerType)
	card["online"] = g.Online
	card["players_online"] = g.count()
	if g.PlayersMax != 0 {
		card["players_max"] = g.PlayersMax
	}
	if names := distinct(g.Players); len(names) > 0 {
		card["players"] = names
	}
	return card
}

func readGameServer(o object) GameServer {
	g := GameServer{Online: true} // The vendor's default.
	g.textFields().read(o)
	take(o, "online", (*looseBool)(&g.Online), `true or false, "yes" or "no", or 1 or 0`)
	take(o, "players_max", (*wholeNumber)(&g.PlayersMax), "a whole number")
	take(o, "players", (*stringList)(&g.Players), "a list of strings")
	counted := take(o, "players_online", (*wholeNumber)(&g.PlayersOnline), "a whole number")
	g.statedZero = counted && g.PlayersOnline == 0 && len(g.Players) > 0
	g.statedOffline = !g.Online && g.hasPlayers()
	return g
}

// A looseBool takes "yes" and 1 for true, as the vendor does. Their opposites are
// not documented, but what is sent is always true or false.
type looseBool bool

func (b *looseBool) UnmarshalJSON(data []byte) error {
	var value any
	_ = json.Unmarshal(data, &value) // A number out of range stays nil.
	switch value {
	case true, "yes", 1.0:
		*b = true
	case false, "no", 0.0:
		*b = false
	default:
		return errors.New("not a boolean")
	}
	return nil
}

// A wholeNumber may be written as 20.0, as languages with one type of number do.
type wholeNumber int

func (n *wholeNumber) UnmarshalJSON(data []byte) error {
	var value float64
	if json.Unmarshal(data, &value) != nil || value != math.Trunc(value) || math.Abs(value) >= min(1<<53, math.MaxInt) {
		return errors.New("not a whole number")
	}
	*n = wholeNumber(value)
	return nil
}

// A stringList refuses a null, which would otherwise become a player with no name.
type stringList []string

func (l *stringList) UnmarshalJSON(data []byte) error {
	var items []*string
	if json.Unmarshal(data, &items) == nil && slices.Contains(items, nil) {
		return errors.New("a null is not a string")
	}
	return json.Unmarshal(data, (*[]string)(l))
}

// distinct returns a new list of names, without repeats.
func distinct(names []string) []string {
	var kept []string
	seen := map[string]bool{}
	for _, name := range names {
		if !seen[name] {
			seen[name] = true
			kept = append(kept, name)
		}
	}
	return kept
}
