//go:build realtime && unix

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestARunThatMetAFullDiskCanBeRepeated(t *testing.T) {
	for _, blocks := range []int{0, 8, 16, 40, 80, 128, 200} { // A block is 512 bytes, and a new journal takes 128.
		for _, journal := range []string{"", "--journal named"} {
			t.Run(fmt.Sprint(blocks, journal), func(t *testing.T) {
				k := newKiller(t)
				k.harbor.Collection(demoPath)
				k.write("calls.jsonl", posts(2))
				k.write("named", "")
				line := "run calls.jsonl --store none " + journal

				full := k.command(line)
				full.Path = "/bin/sh"
				full.Args = append([]string{"sh", "-c", fmt.Sprintf(`ulimit -f %d && exec "$@"`, blocks), "sh"}, full.Args...)
				if out, err := full.CombinedOutput(); err == nil || !strings.Contains(string(out), "file too large") {
					t.Errorf("on a full disk: %v\n%s", err, out)
				}
				if files, _ := os.ReadDir("."); blocks < 128 && len(files) != 2 {
					t.Errorf("it left %v", files)
				}
				if out, err := k.command(line).CombinedOutput(); err != nil || !strings.Contains(string(out), "2 done") {
					t.Errorf("with room again: %v\n%s", err, out)
				}
			})
		}
	}
}
