package calls

import (
	"io"
	"net"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func runRoundTrips(b *testing.B, client, server net.Conn, size int, setDeadlines bool) {
	defer client.Close()
	go func() {
		defer server.Close()
		buffer := make([]byte, size)
		for {
			if _, err := io.ReadFull(server, buffer); err != nil {
				return
			}
			must(server.Write(buffer))
		}
	}()
	buffer := make([]byte, size)
	for b.Loop() {
		if setDeadlines {
			client.SetDeadline(time.Now().Add(time.Minute))
		}
		must(client.Write(buffer))
		must(io.ReadFull(client, buffer))
	}
}

func runTcpRoundTrips(b *testing.B, size int, setDeadlines bool) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	client := must(net.Dial("tcp", listener.Addr().String()))
	runRoundTrips(b, client, must(listener.Accept()), size, setDeadlines)
}

func BenchmarkTcp64B(b *testing.B)             { runTcpRoundTrips(b, 64, false) }
func BenchmarkTcp64BWithDeadline(b *testing.B) { runTcpRoundTrips(b, 64, true) }
func BenchmarkTcp64KiB(b *testing.B)           { runTcpRoundTrips(b, 64<<10, false) }

func BenchmarkPipe64B(b *testing.B) {
	client, server := net.Pipe()
	runRoundTrips(b, client, server, 64, false)
}

func BenchmarkUdp64B(b *testing.B) {
	server := must(net.ListenPacket("udp", "127.0.0.1:0")).(*net.UDPConn)
	defer server.Close()
	go func() {
		buffer := make([]byte, 64)
		for {
			size, from, err := server.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			server.WriteToUDPAddrPort(buffer[:size], from)
		}
	}()
	client := must(net.Dial("udp", server.LocalAddr().String()))
	defer client.Close()
	buffer := make([]byte, 64)
	for b.Loop() {
		must(client.Write(buffer))
		must(client.Read(buffer))
	}
}

func BenchmarkConnectAndClose(b *testing.B) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go conn.Close()
		}
	}()
	address, buffer := listener.Addr().String(), make([]byte, 1)
	for b.Loop() {
		client := must(net.Dial("tcp", address)).(*net.TCPConn)
		client.Read(buffer)
		client.SetLinger(0)
		client.Close()
	}
}
