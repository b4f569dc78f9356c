package main

var imageHints = []hint{}
