package main

var serveHints = []hint{}
