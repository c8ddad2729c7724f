// Package deploy has tests only. They hold the files in the folder deploy to what the program accepts.
package deploy
