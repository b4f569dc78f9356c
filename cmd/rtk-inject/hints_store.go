package main

var storeHints = []hint{}
