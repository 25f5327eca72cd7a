// Command fileserver serves a directory over HTTP. The demo's KfDef fetches its manifests from it.
package main

import (
	"flag"
	"log"
	"net/http"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8879", "address to listen on")
	dir := flag.String("dir", ".", "directory to serve")
	flag.Parse()
	log.Fatal(http.ListenAndServe(*address, http.FileServer(http.Dir(*dir))))
}
