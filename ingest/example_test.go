package ingest_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"time"

	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/ingest"
)

func ExampleClient_Send() {
	// A fake stands in for the URL and the secret that the dashboard shows.
	server := httptest.NewServer(fake.NewIngest(fake.IngestConfig{}))
	defer server.Close()

	client, err := ingest.New(ingest.Config{URL: server.URL + fake.IngestPath, Secret: fake.IngestSecret})
	if err != nil {
		fmt.Println(err)
		return
	}
	receipt, err := client.Send(context.Background(), ingest.Event{
		Name:  "Player Joined",
		Data:  map[string]any{"player": "creeper42"},
		State: ingest.GameServer{Name: "Survival", Online: true, Players: []string{"creeper42"}},
	})
	fmt.Println(receipt.Name, receipt.Duplicate, err)
	// Output: player_joined false <nil>
}

func ExamplePublisher() {
	integration := fake.NewIngest(fake.IngestConfig{})
	server := httptest.NewServer(integration)
	defer server.Close()
	client, err := ingest.New(ingest.Config{URL: server.URL + fake.IngestPath, Secret: fake.IngestSecret})
	if err != nil {
		fmt.Println(err)
		return
	}

	publisher := ingest.NewPublisher(client, 3*time.Minute)
	for _, state := range []ingest.Condition{ingest.Online, ingest.Busy, ingest.Offline} {
		if err := publisher.Set(ingest.Status{Title: "Shop", State: state}); err != nil {
			fmt.Println(err)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	err = publisher.Close(ctx)
	fmt.Println(string(integration.Card()), err)
	// Output: {"state":"offline","title":"Shop","type":"status"} <nil>
}

func ExampleGameServer_Fit() {
	card := ingest.GameServer{Name: "Survival", Online: true}
	for i := range 80 {
		card.Players = append(card.Players, fmt.Sprint("player", i))
	}
	fmt.Println(ingest.Event{State: card}.Validate())

	card = card.Fit()
	fmt.Println(len(card.Players), "listed,", card.PlayersOnline, "online")
	// Output:
	// ingest: invalid request: state.players: 80 names, over the limit of 50
	// 50 listed, 80 online
}

func ExampleParseEvent() {
	event, err := ingest.ParseEvent([]byte(`{"state": {"type": "game_server", "name": "Survival"}}`))
	card, _ := event.State.(ingest.GameServer)
	fmt.Println(card.Name, card.Online, err)

	_, err = ingest.ParseEvent([]byte(`{"state": {"type": "status", "titel": "Build", "value": 7}}`))
	fmt.Println(err)
	// Output:
	// Survival true <nil>
	// ingest: invalid request: state.value: it must be a string; state.titel: unknown field
}
