// Command gateway is the net/http equivalent of examples/gateway, for ../../compare_gateway.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const poolCapacity = 64

var (
	address      = flag.String("listen", "127.0.0.1:8443", "host:port to listen on")
	certificate  = flag.String("certificate", "gateway.pem", "PEM file with the chain and its key")
	upstream     = flag.String("upstream", "http://127.0.0.1:8080", "the server to forward requests to")
	redisPort    = flag.Int("redis_port", 6379, "the port of the Redis server on 127.0.0.1")
	timeoutMs    = flag.Int("timeout_ms", 2000, "the time limit of a request")
	headerLimit  = flag.Int("header_timeout_s", 10, "the time limit of a client's handshake and header")
	failureCount atomic.Int64
	// A nil element stands for a connection that has yet to be opened.
	redisPool = make(chan *redisConn, poolCapacity)
	transport = &http.Transport{
		MaxConnsPerHost:     poolCapacity,
		MaxIdleConnsPerHost: poolCapacity,
		DisableCompression:  true,
	}
)

type redisConn struct {
	net.Conn
	reader *bufio.Reader
}

func getRequestNumber(ctx context.Context) (string, error) {
	var redis *redisConn
	select {
	case redis = <-redisPool:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	defer func() { redisPool <- redis }()
	if redis == nil {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", *redisPort))
		if err != nil {
			return "", err
		}
		redis = &redisConn{conn, bufio.NewReader(conn)}
	}
	conn := redis.Conn
	stopWatching := context.AfterFunc(ctx, func() { conn.Close() })
	_, writeErr := io.WriteString(conn, "*2\r\n$4\r\nINCR\r\n$8\r\nrequests\r\n")
	reply, readErr := redis.reader.ReadString('\n')
	if !stopWatching() || writeErr != nil || readErr != nil || reply[0] != ':' {
		conn.Close()
		redis = nil
		return "", errors.New("the Redis command failed")
	}
	return strings.TrimSpace(reply[1:]), nil
}

func forward(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	number, err := getRequestNumber(ctx)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, "GET", *upstream+r.URL.RequestURI(), nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, 1<<20))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Request-Number", number)
	w.WriteHeader(response.StatusCode)
	w.Write(body)
	return nil
}

func serve(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), time.Duration(*timeoutMs)*time.Millisecond)
	defer cancel()
	if err := forward(ctx, w, r); err != nil {
		failureCount.Add(1)
		if ctx.Err() != nil {
			http.Error(w, "Gateway Timeout", http.StatusGatewayTimeout)
		} else {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
	}
}

func main() {
	flag.Parse()
	for range poolCapacity {
		redisPool <- nil
	}
	http.HandleFunc("GET /", serve)
	http.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "gateway_failures", failureCount.Load())
	})
	server := http.Server{
		Addr:              *address,
		ReadHeaderTimeout: time.Duration(*headerLimit) * time.Second,
		IdleTimeout:       120 * time.Second,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	go func() {
		if err := server.ListenAndServeTLS(*certificate, *certificate); err != http.ErrServerClosed {
			log.Fatal(err)
		}
	}()
	stop, _ := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	<-stop.Done()
	grace, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		log.Fatal(err)
	}
}
