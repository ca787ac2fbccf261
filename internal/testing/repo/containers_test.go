//go:build realtime && unix

package repo_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/harborkit/harborkit/internal/testing/pgtest"
	"github.com/harborkit/harborkit/store/postgres"
	"github.com/harborkit/harborkit/store/storetest"
)

func sqlOf(all []block) []block {
	return slices.DeleteFunc(slices.Clone(all), func(b block) bool { return b.kind != sqlScript })
}

// runSQL runs a block as the database's superuser.
func runSQL(t *testing.T, server *pgtest.Server, b block) {
	t.Helper()
	if _, err := pgtest.Open(t, server.URL()).Exec(b.text); err != nil {
		t.Fatalf("%v: %v", b, err)
	}
}

// urlOfRole returns the URL of the role that a block creates.
func urlOfRole(server *pgtest.Server, b block) string {
	role := regexp.MustCompile(`CREATE ROLE (\w+)`).FindStringSubmatch(b.text)[1]
	return "postgres://" + role + ":PASSWORD@" + server.Addr() + "/postgres"
}

// prepareDatabase runs a page's first block of SQL, if it has any, and returns the line that names the database to its shell.
func prepareDatabase(t *testing.T, all []block) (commands string) {
	scripts := sqlOf(all)
	if len(scripts) == 0 {
		return ""
	}
	server := pgtest.Start(t)
	runSQL(t, server, scripts[0])
	return "export DATABASE_URL=" + urlOfRole(server, scripts[0]) + "\n"
}

// cronJobCommand returns the command of a CronJob's container.
func cronJobCommand(t *testing.T, b block) string {
	t.Helper()
	var manifest struct {
		Spec struct {
			JobTemplate struct {
				Spec struct {
					Template struct {
						Spec struct{ Containers []struct{ Command []string } }
					}
				}
			} `yaml:"jobTemplate"`
		}
	}
	must(t, yaml.Unmarshal([]byte(b.text), &manifest))
	containers := manifest.Spec.JobTemplate.Spec.Template.Spec.Containers
	if len(containers) != 1 || len(containers[0].Command) == 0 {
		t.Fatalf("%v: want one container with a command, got %v", b, containers)
	}
	return strings.Join(containers[0].Command, " ") + "\n"
}

func TestTheManualsGrantsLetAStateWork(t *testing.T) {
	server := pgtest.Start(t)
	for _, b := range sqlOf(blocks(t, root+"/docs/containers.md")) {
		runSQL(t, server, b)
		if strings.Contains(b.text, "CREATE ROLE") {
			state, err := postgres.New(pgtest.Open(t, urlOfRole(server, b)))
			must(t, err)
			must(t, storetest.CheckState(t.Context(), state))
		}
	}
}
