// Command http is the net/http equivalent of examples/servers/http, for ../../compare_http.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"runtime"
	"time"
)

var greeting = []byte("Hello, world!\n")

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "host:port to listen on")
	procs := flag.Int("procs", 0, "number of Ps; 0 selects the default")
	certificate := flag.String("cert", "", "PEM file of the certificate chain; with it the server speaks HTTPS")
	key := flag.String("key", "", "PEM file of the private key")
	flag.Parse()
	runtime.GOMAXPROCS(*procs)
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr())
	server := http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/" {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			w.Write(greeting)
		}),
		ReadTimeout:  30 * time.Second,
		WriteTimeout: 30 * time.Second,
	}
	if *certificate != "" {
		log.Fatal(server.ServeTLS(listener, *certificate, *key))
	}
	log.Fatal(server.Serve(listener))
}
