// Usage: app PORT. /hang takes again the lock that every request needs.
package main

import (
	"log"
	"net/http"
	"os"
	"sync"
)

var cart sync.Mutex

func waitForTheCart() { cart.Lock() }

func main() {
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		cart.Lock()
		defer cart.Unlock()
		if request.URL.Path == "/hang" {
			waitForTheCart()
		}
	})))
}
