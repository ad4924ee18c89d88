package natsconn

import (
	"fmt"
	"strings"
	"testing"
)

func FuzzServers(f *testing.F) {
	for url, want := range map[string]string{
		"nats://h": "nats://h", "nats://u:p@a:1,b:2,nats://[::1]:3/": "nats://a:1,nats://b:2,nats://[::1]:3",
		"nats://": "", "nats://h:99999": "", "nats://a,,b": "", "nats://u:1,p@h": "", "nats://u:p@h?x": "",
	} {
		if s, err := parseServers(url); s.String() != want || (err != nil) != (want == "") {
			f.Errorf("%s: %s, %v", url, s, err)
		}
		f.Add(url)
	}
	f.Fuzz(func(t *testing.T, url string) {
		if s, err := parseServers(url); strings.Contains(fmt.Sprint(s.addresses), "@") || err == nil && len(s.addresses) == 0 {
			t.Errorf("%q gives %q", url, s.addresses)
		}
	})
}
