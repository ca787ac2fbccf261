package redis_test

import (
	"fmt"
	"log"

	goredis "github.com/redis/go-redis/v9"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/store/redis"
)

// Every machine that does this shares one budget, whichever of the workspace's
// keys it has. Nothing is sent, to Redis or to LinkHarbor, until the first call.
func Example() {
	client := goredis.NewClient(&goredis.Options{Addr: "localhost:6379"})
	store, err := redis.New(client, redis.WithPrefix("myapp:harborkit:"))
	if err != nil {
		log.Fatal(err)
	}
	lh, err := harborkit.NewLinkHarbor("key-id", "key-secret", harborkit.WithStore(store), harborkit.WithBudgetName("my-workspace"))
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = client.Close() }()

	fmt.Println("budget known:", lh.Remaining().Known)
	// Output: budget known: false
}
