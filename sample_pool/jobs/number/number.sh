#!/bin/sh
# Reads a number from standard input and prints it in a sentence.
read -r number
echo "The number that I read is $number."
