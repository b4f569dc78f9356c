package main

var networkHints = []hint{}
