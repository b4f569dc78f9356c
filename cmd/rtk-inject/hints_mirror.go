package main

var mirrorHints = []hint{}
