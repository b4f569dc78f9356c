package main

var hostHints = []hint{}
