# Creates the file `started`, and ends when the file `go` appears.
touch started
until [ -e go ]; do sleep 0.1; done
