package main

var rtkHints = []hint{}
