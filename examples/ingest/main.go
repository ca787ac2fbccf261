// Ingest publishes the card of a made-up game server, which has more players than
// a card can list.
//
//	go run ./examples/ingest        # a fake on loopback; needs no credentials
//	go run ./examples/ingest -live  # LinkHarbor, with LH_INGEST_URL and LH_INGEST_SECRET
//
// With -live it replaces the integration's card, and may trigger its push rules.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"

	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/ingest"
)

func main() {
	live := flag.Bool("live", false, "replace the real card at LH_INGEST_URL, with LH_INGEST_SECRET, instead of a fake's")
	flag.Parse()
	log.SetFlags(0)

	run := runFake
	if *live {
		run = runLive
	}
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func publish(ctx context.Context, out io.Writer, client *ingest.Client) error {
	card := ingest.GameServer{Name: "Survival", Online: true, PlayersMax: 100}
	for i := range 80 {
		card.Players = append(card.Players, fmt.Sprint("p", i+1))
	}
	receipt, err := client.Send(ctx, ingest.Event{
		Name:  "Player Joined",
		Data:  map[string]any{"player": "p80"},
		State: card.Fit(), // It lists 50 players, and still counts 80.
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Accepted as event %d, %q (duplicate: %v)\n", receipt.Number, receipt.Name, receipt.Duplicate)
	return nil
}

func runLive(ctx context.Context, out io.Writer) error {
	client, err := ingest.NewFromEnv()
	if err != nil {
		return err
	}
	return publish(ctx, out, client)
}

func runFake(ctx context.Context, out io.Writer) error {
	fmt.Fprintln(out, "Using a fake integration on loopback. Pass -live to replace your own card.")
	const signingKey = "a made-up signing key"
	integration := fake.NewIngest(fake.IngestConfig{SigningKey: signingKey})
	server := httptest.NewServer(integration)
	defer server.Close()

	fmt.Fprintln(out, "The fake will lose its first answer, so the client has to send again.")
	integration.Inject(fake.Fault{At: fake.AfterWrite, Drop: true})

	client, err := ingest.New(ingest.Config{URL: server.URL + fake.IngestPath, Secret: fake.IngestSecret, SigningKey: signingKey})
	if err != nil {
		return err
	}
	if err := publish(ctx, out, client); err != nil {
		return err
	}
	fmt.Fprintf(out, "Requests seen: %d. Events recorded: %d.\n", integration.Stats().Requests, len(integration.Events()))
	fmt.Fprintf(out, "The card: %s\n", integration.Card())
	return nil
}
