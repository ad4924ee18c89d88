package natstest

import (
	"bytes"
	"encoding/json"
	"os"

	js "github.com/nats-io/nats.go/jetstream"
)

// dump is one stream, as a line of JSON. A message whose number is missing has been deleted.
type dump struct {
	Config   js.StreamConfig `json:"config"`
	Last     uint64          `json:"last"`
	Messages []struct {
		Seq     uint64 `json:"seq"`
		Subject string `json:"subject"`
		Data    []byte `json:"data"`
	} `json:"messages"`
}

// Load makes the streams that a file describes, and gives each message the number that it had.
func (c *Cluster) Load(path string) {
	c.t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		c.t.Fatal(err)
	}
	api := c.Connect()
	for line := range bytes.Lines(text) {
		var d dump
		if err = json.Unmarshal(line, &d); err == nil {
			err = c.load(api, d)
		}
		if err != nil {
			c.t.Fatalf("%s: %v", path, err)
		}
	}
}

func (c *Cluster) load(api js.JetStream, d dump) error {
	ctx := c.t.Context()
	stream, err := api.CreateStream(ctx, d.Config)
	for seq := uint64(1); seq <= d.Last && err == nil; seq++ {
		if len(d.Messages) > 0 && d.Messages[0].Seq == seq {
			_, err = api.Publish(ctx, d.Messages[0].Subject, d.Messages[0].Data)
			d.Messages = d.Messages[1:]
			continue
		}
		// The subject ends in a wildcard, which any word fits.
		subject := d.Config.Subjects[0]
		if _, err = api.Publish(ctx, subject[:len(subject)-1]+"deleted", nil); err == nil {
			err = stream.DeleteMsg(ctx, seq)
		}
	}
	return err
}
