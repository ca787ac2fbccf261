package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit/ingest"
)

type ingestFlags struct {
	bodyFlags
	event, id string
	fit       bool
}

func newIngestCommand(a *app) *cobra.Command {
	var f ingestFlags
	cmd := &cobra.Command{
		Use:   "ingest",
		Short: "Send an event or a card to a LinkHarbor integration",
		Long: `Ingest sends one event, written in the vendor's JSON: an object with "event",
"state" or both, and optionally "data" and "event_id". It is checked before
sending. Without --data, --file or --event it is read from standard input.`,
		Example: `  harborkit ingest --event backup_finished
  harborkit ingest --data '{"state": {"type": "status", "title": "Shop", "state": "online"}}'
  harborkit ingest --file server.json --fit`,
		Args:              operands(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              action(func(ctx context.Context, _ []string) error { return runIngest(ctx, a, f) }),
	}
	f.register(cmd)
	cmd.Flags().StringVar(&f.event, "event", "", "the event's `name`, in place of the body's")
	cmd.Flags().StringVar(&f.id, "id", "", "the event's `id`, in place of the body's; a repeat changes nothing")
	cmd.Flags().BoolVar(&f.fit, "fit", false, "cut the card down to the limits instead of refusing it")
	return cmd
}

func runIngest(ctx context.Context, a *app, f ingestFlags) error {
	client, err := connect(a, ingest.NewFromEnv)
	if err != nil {
		return err
	}
	event, err := readEvent(a, f)
	if err != nil {
		return err
	}
	var r ingest.Receipt
	err = a.call(ctx, func(ctx context.Context) (err error) {
		r, err = client.Send(ctx, event)
		return err
	})
	code := exitCode(err)
	mayHaveArrived := (code == exitTryLater || code == exitInterrupted) && r.ID != ""
	switch {
	case mayHaveArrived:
		return fmt.Errorf("%w\nIt may have arrived. To send it again and have it count once, add --id %q", err, r.ID)
	case err != nil:
		return err
	case a.json:
		return a.screen.json(struct {
			ID        string `json:"id"`
			Number    int64  `json:"number"`
			Event     string `json:"event"`
			Duplicate bool   `json:"duplicate"`
		}{r.ID, r.Number, r.Name, r.Duplicate})
	case r.Duplicate:
		a.screen.result("The server already had the id %s, as event %d (%s).", r.ID, r.Number, r.Name)
	default:
		a.screen.result("Sent event %d (%s) with the id %s.", r.Number, r.Name, r.ID)
	}
	return nil
}

func readEvent(a *app, f ingestFlags) (event ingest.Event, err error) {
	body, err := readBody(a, f.bodyFlags, f.event == "")
	if err != nil {
		return event, err
	}
	if body == nil && f.event == "" {
		return event, errors.New("there is no event: give --event, --data or --file, or JSON on standard input")
	}
	if body != nil {
		event, err = ingest.ParseEvent(body)
		if err != nil {
			return event, err
		}
	}
	event.Name = cmp.Or(f.event, event.Name)
	event.ID = cmp.Or(f.id, event.ID)
	if f.fit {
		event = event.Fit()
	}
	return event, nil
}
