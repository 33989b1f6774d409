//go:build unix

package mlflow_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// realServer starts MLflow on loopback, with all that would reach further turned off, and returns its address.
func realServer(t *testing.T) string {
	python, dir := PythonWith(t, "mlflow"), t.TempDir()
	free := Must(net.Listen("tcp", "127.0.0.1:0"))
	free.Close()
	server := exec.Command(python, "-m", "mlflow", "server", "--backend-store-uri", "sqlite:///mlflow.db", "--workers", "1", "--enable-workspaces",
		"--host", "127.0.0.1", "--port", fmt.Sprint(free.Addr().(*net.TCPAddr).Port))
	server.Env = append(os.Environ(), "MLFLOW_DISABLE_TELEMETRY=true", "MLFLOW_MODEL_CATALOG_URI=", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false")
	log := Must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	server.Dir, server.Stdout, server.Stderr, server.SysProcAttr = dir, log, log, &syscall.SysProcAttr{Setpgid: true}
	Check(server.Start())
	exited := make(chan struct{})
	go func() {
		_ = server.Wait()
		close(exited)
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL) // with its worker
		<-exited
	})
	for address := "http://" + free.Addr().String(); ; {
		if response, err := http.Get(address + "/health"); err == nil {
			response.Body.Close()
			return address
		}
		select {
		case <-exited:
			t.Fatalf("MLflow did not start:\n%s", Must(os.ReadFile(log.Name())))
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// fetch returns a page of a server.
func fetch(url string) []byte {
	response, err := http.Get(url)
	Check(err)
	defer response.Body.Close()
	return Must(io.ReadAll(response.Body))
}
