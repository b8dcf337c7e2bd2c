// The matrix's app on Go's net/http. See README.md.
package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

const (
	workTime = 6 * time.Millisecond
	poolSize = 2

	// Package syscall lacks these.
	soReusePort        = 15
	clockThreadCPUTime = 3
)

var (
	handlerLock    sync.Mutex                      // Every handler waits for it.
	acceptLock     sync.Mutex                      // The accept loop waits for it.
	pool           = make(chan net.Conn, poolSize) // A slot is nil while it has no connection.
	leaked         sync.Map                        // Keeps the garbage collector from closing them.
	dependencyHost = os.Getenv("DEPENDENCY_HOST")
)

func fault() string {
	name, _ := os.ReadFile(os.Getenv("FAULT_FILE"))
	return string(name)
}

func blockWhile(name string) {
	for fault() == name {
		time.Sleep(50 * time.Millisecond)
	}
}

func threadCPUTime() time.Duration {
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockThreadCPUTime, uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}

func work() {
	runtime.LockOSThread() // A goroutine has no CPU clock of its own.
	defer runtime.UnlockOSThread()
	for end := threadCPUTime() + workTime; threadCPUTime() < end; {
	}
	fmt.Println("worked")
}

func exchange(connection net.Conn, variable string) error {
	message, _ := hex.DecodeString(os.Getenv(variable))
	connection.Write(message)
	reply := make([]byte, 4096)
	_, err := connection.Read(reply)
	if reply[0] == 'E' {
		return errors.New("refused")
	}
	return err
}

func query() bool {
	connection := <-pool
	var err error
	if connection == nil {
		connection, err = net.Dial("tcp", net.JoinHostPort(dependencyHost, os.Getenv("DEPENDENCY_PORT")))
		if err == nil {
			err = exchange(connection, "DEPENDENCY_LOGIN")
		}
	}
	if err == nil {
		err = exchange(connection, "DEPENDENCY_QUERY")
	}
	if err != nil && connection != nil {
		connection.Close()
		connection = nil
	}
	if fault() == "leak" {
		leaked.Store(connection, true)
	} else {
		pool <- connection
	}
	return err == nil
}

func passLock(route string, duration time.Duration) {
	handlerLock.Lock()
	defer handlerLock.Unlock()
	switch fault() {
	case "deadlock":
		acceptLock.Lock()
		handlerLock.Lock()
	case "handlers":
		handlerLock.Lock()
	case "stall":
		blockWhile("stall")
	}
	if route == "block" {
		time.Sleep(duration)
	}
}

func handle(response http.ResponseWriter, request *http.Request) {
	route, argument, _ := strings.Cut(request.URL.Path[1:], "/")
	ms, _ := strconv.Atoi(argument)
	duration := time.Duration(ms) * time.Millisecond
	passLock(route, duration)
	if fault() == "spin" {
		for {
		}
	}
	body := []byte("done\n")
	switch route {
	case "heartbeat":
		for range time.Tick(250 * time.Millisecond) {
			fmt.Fprintln(response, "beat")
			response.(http.Flusher).Flush()
		}
	case "large":
		body = make([]byte, 8<<20)
	case "wait":
		time.Sleep(duration)
	case "work":
		work()
	}
	response.Header().Set("Content-Length", strconv.Itoa(len(body)))
	if dependencyHost != "" && !query() {
		response.WriteHeader(http.StatusServiceUnavailable)
	}
	response.Write(body)
}

func listen() net.Listener {
	var config net.ListenConfig
	if os.Getenv("REUSE_PORT") != "" {
		config.Control = func(_, _ string, socket syscall.RawConn) error {
			return socket.Control(func(fd uintptr) {
				syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, soReusePort, 1)
			})
		}
	}
	address := net.JoinHostPort(os.Getenv("HOST"), os.Getenv("PORT"))
	listener, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	return listener
}

func main() {
	for i := 0; i < poolSize; i++ {
		pool <- nil
	}
	if fault() == "booting" {
		fmt.Println("booting")
		blockWhile("booting")
	}
	server := http.Server{
		Handler: http.HandlerFunc(handle),
		ConnContext: func(parent context.Context, _ net.Conn) context.Context {
			acceptLock.Lock()
			defer acceptLock.Unlock()
			return parent
		},
	}
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	go server.Serve(listen())
	<-terminated
	server.Shutdown(context.Background())
	blockWhile("linger")
}
