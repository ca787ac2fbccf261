// Ingest keeps the card of a made-up game server up to date, while the game changes
// faster than the one card a second that a publisher sends.
//
//	go run ./examples/ingest        # a fake on loopback; needs no credentials
//	go run ./examples/ingest -live  # LinkHarbor, with LH_INGEST_URL and LH_INGEST_SECRET
//
// With -live it replaces the integration's card, and may trigger its push rules.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"time"

	"github.com/harborkit/harborkit"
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

// publish plays a game that 80 players join, and that then shuts down.
func publish(ctx context.Context, out io.Writer, client *ingest.Client) error {
	publisher := ingest.NewPublisher(client, 3*time.Minute)
	err := play(publisher)

	// The last card must arrive even if ctx has ended, as it has after a Ctrl-C.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := errors.Join(err, publisher.Close(ctx)); err != nil {
		return err
	}
	fmt.Fprintln(out, "The card changed 81 times, and the last one has arrived.")
	return nil
}

func play(publisher *ingest.Publisher) error {
	card := ingest.GameServer{Name: "Survival", Online: true, PlayersMax: 100}
	for i := range 80 {
		card.Players = append(card.Players, fmt.Sprint("p", i+1))
		// Fit lists 50 players at most, and still counts them all.
		if err := publisher.Set(card.Fit()); err != nil {
			return err
		}
		time.Sleep(25 * time.Millisecond)
	}
	return publisher.Set(ingest.GameServer{Name: "Survival", Online: false})
}

// logFailures prints each request that fails, as the publisher's methods do not wait to learn of it.
func logFailures(out io.Writer) harborkit.Option {
	return harborkit.WithHook(func(_ context.Context, e harborkit.Event) {
		if attempt, ok := e.(harborkit.AttemptEvent); ok && attempt.Err != nil {
			fmt.Fprintln(out, "A request failed:", attempt.Err)
		}
	})
}

func runLive(ctx context.Context, out io.Writer) error {
	client, err := ingest.NewFromEnv(logFailures(out))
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

	fmt.Fprintln(out, "The fake will lose its first response, and take 200 ms over each of the others.")
	integration.Inject(fake.Fault{At: fake.AfterWrite, Drop: true}, fake.Fault{Delay: 200 * time.Millisecond, Times: 100})

	client, err := ingest.New(ingest.Config{URL: server.URL + fake.IngestPath, Secret: fake.IngestSecret, SigningKey: signingKey}, logFailures(out))
	if err != nil {
		return err
	}
	if err := publish(ctx, out, client); err != nil {
		return err
	}
	fmt.Fprintf(out, "It took %d requests.\n", integration.Stats().Requests)
	fmt.Fprintf(out, "The card: %s\n", integration.Card())
	return nil
}
