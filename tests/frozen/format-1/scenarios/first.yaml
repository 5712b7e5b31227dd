run: 'true'
