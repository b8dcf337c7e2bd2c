// A stock Go TLS server, which logs every handshake that a client leaves unfinished.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
)

func main() {
	port, certificate, key := os.Args[1], os.Args[2], os.Args[3]
	http.HandleFunc("/health", func(w http.ResponseWriter, r *http.Request) {
		// Standard output is the access log; standard error is the one that must stay empty.
		fmt.Println(r.Host, r.UserAgent())
	})
	http.HandleFunc("/broken", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
	})
	log.Fatal(http.ListenAndServeTLS(":"+port, certificate, key, nil))
}
