"""The evaluation routes. Answers are built as plain values; the answer serializers document and test them."""
