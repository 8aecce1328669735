"""The shipped recipes. Each lowers an exported model, as a function of a lab does."""
